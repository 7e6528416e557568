# Your own Linux hosts. Each needs sshd, rsync, and the same python3 (3.11 or later, with venv).
# Fill in the capitals, then, from the folder that holds cluster/:  ray up cluster/ssh.yaml
cluster_name: pgsl
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: USER
  # Ray copies this key to the head, which logs in to the workers. Make one for the purpose.
  ssh_private_key: KEY_FILE

file_mounts:
  ~/.rllib-pgsl/node: cluster/node

initialization_commands: []
setup_commands:
  - bash ~/.rllib-pgsl/node/install.sh
  - grep -qs rllib-pgsl/node/env.sh ~/.bashrc || echo ". ~/.rllib-pgsl/node/env.sh" >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  # Keep the variable: Ray's default autoscaler, v2, never starts the workers of a list of hosts.
  # Even with statistics off, a head reports that they are. With no address, it cannot.
  - >-
    ulimit -n 65536; export RAY_USAGE_STATS_REPORT_URL=none;
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
