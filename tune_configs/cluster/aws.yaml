# AWS: an on-demand head, and up to 8 spot workers that come and go with the work.
# Fill in the capitals, then, from the folder that holds cluster/:  ray up cluster/aws.yaml
cluster_name: pgsl
auth_mode: token
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # `ray down` deletes the machines and their disks.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # Of 4. The rest is for the driver and for Ray.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image UBUNTU_24_04_AMI  # For amd64, in the region above.
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 60, VolumeType: gp3}
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/.rllib-pgsl/node: cluster/node

# Every list is written out. Ray's defaults install a nightly Ray and publish the dashboard.
initialization_commands:
  - cloud-init status --wait || true
  - sudo apt-get -q update && sudo apt-get -qy -o DPkg::Lock::Timeout=600 install python3-venv
setup_commands:
  - bash ~/.rllib-pgsl/node/install.sh
  - grep -qs rllib-pgsl/node/env.sh ~/.bashrc || echo ". ~/.rllib-pgsl/node/env.sh" >> ~/.bashrc
head_setup_commands:
  # The autoscaler's client for this cloud.
  - bash ~/.rllib-pgsl/node/install.sh boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
