import pytest

import rllib_pgsl


@pytest.mark.slow
def test_a_trial_that_keeps_losing_its_process_fails_with_rays_account(tmp_path, ray_instance):
    code, starts = tmp_path / "crash.py", tmp_path / "starts.txt"
    code.write_text(
        "import os\n"
        "def crash(batch, policy, options):\n"
        f"    print('start', file=open({str(starts)!r}, 'a'), flush=True)\n"
        "    os._exit(1)\n"
    )
    settings = {"labels": f"{code}:crash", "seeds": 1, "split": {"folds": 1, "refit": False}}
    with pytest.raises(rllib_pgsl.IncompleteRunError, match=r"lost 4 times\.\nThe actor died"):
        rllib_pgsl.run(settings, data="synthetic:planted?bars=800", out=tmp_path / "run")
    assert starts.read_text().count("start") == 4
