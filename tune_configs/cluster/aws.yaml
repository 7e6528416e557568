# AWS: an on-demand head, and up to 8 spot workers that come and go with the work.
# Deploy aws-setup.yaml and fill in the capitals.
# Then, from the folder that holds cluster/:  ray up cluster/aws.yaml
cluster_name: pgsl
auth_mode: token
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true
  cache_stopped_nodes: false  # `ray down` deletes the machines and their disks.

auth:
  ssh_user: ubuntu
  # No node has a public address. SSH goes through a tunnel that your AWS credentials open.
  ssh_proxy_command: aws ec2-instance-connect open-tunnel --instance-id %h --region us-west-2
  ssh_proxy_use_node_id: true

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # Of 4. The rest is for the driver and for Ray.
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image UBUNTU_24_04_AMI  # For amd64, in the region above.
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 60, VolumeType: gp3, Encrypted: true}
      # Left to itself, Ray picks a public subnet and opens SSH to every address.
      NetworkInterfaces: &network
        - DeviceIndex: 0
          SubnetId: SUBNET_ID
          Groups: [SECURITY_GROUP_ID]
          AssociatePublicIpAddress: false
      MetadataOptions: &metadata {HttpTokens: required}
      # Ray's own profile has full rights over EC2 and S3. Workers get no profile.
      IamInstanceProfile: {Name: pgsl-head}
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      NetworkInterfaces: *network
      MetadataOptions: *metadata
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
  # Even with statistics off, a head reports that they are. With no address, it cannot.
  - >-
    ulimit -n 65536; export RAY_USAGE_STATS_REPORT_URL=none;
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
