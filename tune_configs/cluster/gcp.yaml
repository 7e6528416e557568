# Google Cloud: an on-demand head, and up to 8 spot workers that come and go with the work.
# Run gcp-setup.sh and fill in the capitals.
# Then, from the folder that holds cluster/:  ray up cluster/gcp.yaml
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
  use_internal_ips: true
  cache_stopped_nodes: false  # `ray down` deletes the machines and their disks.

auth:
  ssh_user: ubuntu
  # Make a key for the purpose. Without one, Ray adds its own to every machine of the project.
  ssh_private_key: KEY_FILE
  # No node has a public address. SSH goes through a tunnel that your Google account opens.
  ssh_proxy_command: >-
    gcloud compute start-iap-tunnel %h %p --listen-on-stdin
    --project=PROJECT_ID --zone=us-west1-a --verbosity=error
  ssh_proxy_use_node_id: true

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
      # Left to itself, Ray adds a public address.
      networkInterfaces: &network
        - subnetwork: regions/us-west1/subnetworks/pgsl
      metadata: &metadata
        items:
          - {key: ssh-keys, value: "ubuntu:PUBLIC_KEY"}
          - {key: block-project-ssh-keys, value: "TRUE"}
          - {key: enable-oslogin, value: "FALSE"}  # OS Login would ignore the key.
      # Ray's own account has full rights over compute and storage. Workers get no account.
      serviceAccounts:
        - email: pgsl-head@PROJECT_ID.iam.gserviceaccount.com
          scopes: [https://www.googleapis.com/auth/compute]
  spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      machineType: n2-standard-16
      disks: *disk
      networkInterfaces: *network
      metadata: *metadata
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
  # Even with statistics off, a head reports that they are. With no address, it cannot.
  - >-
    ulimit -n 65536; export RAY_USAGE_STATS_REPORT_URL=none;
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
