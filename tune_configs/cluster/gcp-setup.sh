#!/usr/bin/env bash
# Makes the private network and the head's account that gcp.yaml needs. Run it once for a project.
set -euo pipefail
project=${1:?Usage: bash cluster/gcp-setup.sh PROJECT_ID}
region=us-west1 zone=us-west1-a subnet=10.77.0.0/20
export CLOUDSDK_CORE_PROJECT=$project

gcloud services enable {compute,iam,iap,cloudresourcemanager}.googleapis.com

gcloud compute networks create pgsl --subnet-mode=custom
gcloud compute networks subnets create pgsl --network=pgsl --region=$region --range=$subnet
gcloud compute firewall-rules create pgsl-nodes --network=pgsl --allow=all --source-ranges=$subnet
# The way in. This range is Google's Identity-Aware Proxy, which checks the caller's account.
gcloud compute firewall-rules create pgsl-tunnel --network=pgsl --allow=tcp:22 \
  --source-ranges=35.235.240.0/20
# The way out, for packages.
gcloud compute routers create pgsl --network=pgsl --region=$region
gcloud compute routers nats create pgsl --router=pgsl --region=$region \
  --auto-allocate-nat-external-ips --nat-all-subnet-ip-ranges

# The head may list machines, and start, label and delete those of its own cluster.
rights=(
  compute.instances.{create,delete,get,list,setLabels,setMetadata}
  compute.disks.create compute.subnetworks.use compute.zoneOperations.get
)
own="resource.type != 'compute.googleapis.com/Instance'"
own+=" || resource.name.startsWith('projects/$project/zones/$zone/instances/ray-pgsl-')"
gcloud iam roles create pgslHead --project="$project" --permissions="$(IFS=,; echo "${rights[*]}")"
gcloud iam service-accounts create pgsl-head
sleep 60  # A new account may take this long to be known.
gcloud projects add-iam-policy-binding "$project" --role="projects/$project/roles/pgslHead" \
  --member="serviceAccount:pgsl-head@$project.iam.gserviceaccount.com" \
  --condition="title=pgsl-nodes,expression=$own"

# `ray up` gives an account of this name full rights over compute and storage, though no node of
# ours uses it. So it is made here and disabled, unless another cluster has made it already.
if gcloud iam service-accounts create ray-autoscaler-sa-v1; then
  sleep 60
  gcloud iam service-accounts disable "ray-autoscaler-sa-v1@$project.iam.gserviceaccount.com"
fi
