# Google Cloud: an on-demand head, and up to 8 spot workers that come and go with the work.
# Fill in the capitals, then, from the folder that holds cluster/:  ray up cluster/gcp.yaml
cluster_name: pgsl
auth_mode: token
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: gcp
  project_id: PROJECT_ID
  region: us-west1
  availability_zone: us-west1-a
  cache_stopped_nodes: false  # `ray down` deletes the machines and their disks.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # Of 4. The rest is for the driver and for Ray.
    node_config:
      machineType: n2-standard-4
      disks: &disk
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 60
            sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      machineType: n2-standard-16
      disks: *disk
      scheduling:
        provisioningModel: SPOT
        instanceTerminationAction: DELETE
        onHostMaintenance: TERMINATE
        automaticRestart: false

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
  - bash ~/.rllib-pgsl/node/install.sh google-api-python-client cryptography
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
