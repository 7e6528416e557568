from rllib_pgsl import ENV_NAME, PGSLConfig


def on_market(data="synthetic:planted?bars=600", validation=0.25, **market):
    env_config = {"data": data, "market": market, "validation": validation}
    return PGSLConfig().environment(ENV_NAME, env_config=env_config)


def on_stack(config, stack):
    new = stack == "learner"
    return config.api_stack(
        enable_rl_module_and_learner=new, enable_env_runner_and_connector_v2=new
    )


def trained(algorithm, iterations):
    return [algorithm.train() for _ in range(iterations)][-1]
