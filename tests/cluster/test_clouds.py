"""What Ray's launcher asks of each cloud for the shipped files, with the clouds' clients mocked."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import yaml
from botocore.session import Session
from botocore.validate import validate_parameters
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws import config as aws_config
from ray.autoscaler._private.aws import node_provider as aws_provider
from ray.autoscaler._private.gcp import config as gcp_config
from ray.autoscaler._private.gcp import node_provider as gcp_provider
from ray.autoscaler._private.util import prepare_config
from ray.autoscaler.tags import TAG_RAY_NODE_KIND, TAG_RAY_NODE_NAME

from rllib_pgsl.settings.shipped import SHIPPED

FOLDER = SHIPPED / "cluster"
NODE = "ray-pgsl-worker-1-compute"


def read(name):
    return yaml.safe_load((FOLDER / name).read_text())


def launch(name, provider_class):
    """Starts a head and then a worker, each from the node config that Ray would give it."""
    config = provider_class.bootstrap_config(prepare_config(read(name)))
    provider = provider_class(config["provider"], config["cluster_name"])
    kinds = config["available_node_types"]
    head = config["head_node"] | kinds["head"]["node_config"]
    for kind, node_config in {"head": head, "worker": kinds["spot"]["node_config"]}.items():
        tags = {TAG_RAY_NODE_KIND: kind, TAG_RAY_NODE_NAME: f"ray-{config['cluster_name']}-{kind}"}
        provider.create_node(node_config, tags, 1)
    return config, provider


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """An account whose one subnet hands out public addresses, as a default one does."""
    ec2, iam = MagicMock(), MagicMock()
    subnet = SimpleNamespace(
        subnet_id="SUBNET_ID",
        vpc_id="vpc",
        state="available",
        availability_zone="us-west-2a",
        map_public_ip_on_launch=True,
    )
    ec2.subnets.all.return_value = ec2.subnets.filter.return_value = [subnet]
    ec2.security_groups.filter.return_value = [MagicMock(vpc_id="vpc")]
    ec2.create_key_pair.return_value.key_material = "key"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(aws_config, "_resource", lambda name, _: {"ec2": ec2, "iam": iam}[name])
    monkeypatch.setattr(aws_provider, "make_ec2_resource", lambda **_: ec2)
    config, provider = launch("aws.yaml", aws_provider.AWSNodeProvider)
    head, worker = (call.kwargs for call in ec2.create_instances.call_args_list)
    return SimpleNamespace(
        ec2=ec2, iam=iam, config=config, provider=provider, head=head, worker=worker
    )


@pytest.fixture
def gcp(monkeypatch, tmp_path):
    manager, iam, compute = MagicMock(), MagicMock(), MagicMock()
    manager.projects().get().execute.return_value = {
        "lifecycleState": "ACTIVE",
        "projectId": "PROJECT_ID",
    }
    iam.projects().serviceAccounts().get().execute.return_value = {
        "email": "rays-own",
        "projectId": "PROJECT_ID",
    }
    for operations in (compute.zoneOperations, compute.globalOperations):
        operations().get().execute.return_value = {"status": "DONE"}
    monkeypatch.setenv("HOME", str(tmp_path))
    clients = manager, iam, compute, None
    for module in (gcp_config, gcp_provider):
        monkeypatch.setattr(module, "construct_clients_from_provider_config", lambda _: clients)
    config, provider = launch("gcp.yaml", gcp_provider.GCPNodeProvider)
    head, worker = (call.kwargs["body"] for call in compute.instances().insert.call_args_list)
    return SimpleNamespace(
        iam=iam, compute=compute, config=config, provider=provider, head=head, worker=worker
    )


@pytest.fixture
def stack():
    return read("aws-setup.yaml")["Resources"]


@pytest.fixture
def gcloud_calls():
    """The commands of gcp-setup.sh, with a gcloud that only prints them."""
    script = f'gcloud() {{ echo "$@"; }}; sleep() {{ :; }}; . "{FOLDER}/gcp-setup.sh" PROJECT_ID'
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout


def properties(stack, kind):
    return [each["Properties"] for each in stack.values() if each["Type"] == f"AWS::{kind}"]


def test_aws_nodes_get_no_public_address_and_ray_opens_no_port(aws):
    shape = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for request in (aws.head, aws.worker):
        validate_parameters(request, shape)
        [interface] = request["NetworkInterfaces"]
        assert interface["AssociatePublicIpAddress"] is False
        assert interface["Groups"] == ["SECURITY_GROUP_ID"]
    assert not re.search("create_security_group|authorize_ingress", str(aws.ec2.mock_calls))


def test_aws_nodes_admit_only_each_other_and_ssh_from_the_tunnel(stack):
    rules = properties(stack, "EC2::SecurityGroupIngress")
    admitted = {(each["SourceSecurityGroupId"]["Ref"], each.get("ToPort")) for each in rules}
    assert admitted == {("NodeGroup", None), ("TunnelGroup", 22)}
    assert "SecurityGroupIngress" not in str(properties(stack, "EC2::SecurityGroup"))


def test_only_the_aws_head_has_rights_and_ray_grants_none(aws, stack):
    [profile] = properties(stack, "IAM::InstanceProfile")
    assert aws.head["IamInstanceProfile"] == {"Name": profile["InstanceProfileName"]}
    assert "IamInstanceProfile" not in aws.worker
    assert aws.iam.mock_calls == []


def test_the_aws_head_may_do_what_its_autoscaler_does_to_its_own_cluster_only(aws, stack):
    aws.ec2.reset_mock()
    aws.provider.non_terminated_nodes({})
    aws.provider.create_node(aws.config["available_node_types"]["spot"]["node_config"], {}, 1)
    aws.provider._create_tags({("status", "up"): [NODE]})
    aws.provider.terminate_nodes([NODE])
    actions = {
        "instances.filter": "ec2:DescribeInstances",
        "create_instances": "ec2:RunInstances",
        "meta.client.create_tags": "ec2:CreateTags",
        "meta.client.terminate_instances": "ec2:TerminateInstances",
    }
    needed = {actions[name] for name, _, _ in aws.ec2.method_calls}

    [role] = properties(stack, "IAM::Role")
    assert "ManagedPolicyArns" not in role
    statements = role["Policies"][0]["PolicyDocument"]["Statement"]
    granted = {action for each in statements for action in each["Action"]}
    assert granted == needed | {"iam:CreateServiceLinkedRole"}
    [[tag]] = [each["Tags"] for each in aws.ec2.create_instances.call_args[1]["TagSpecifications"]]
    assert [each["Condition"] for each in statements if ":instance/" in str(each["Resource"])] == [
        {"StringEquals": {f"aws:RequestTag/{tag['Key']}": tag["Value"]}},
        {"StringEquals": {"ec2:CreateAction": "RunInstances"}},
        {"StringEquals": {f"aws:ResourceTag/{tag['Key']}": tag["Value"]}},
    ]


def test_gcp_nodes_get_no_public_address_and_ray_adds_no_key_to_the_project(gcp, gcloud_calls):
    region, name = "us-west1", "pgsl"
    assert f"subnets create {name} --network=pgsl --region={region}" in gcloud_calls
    for request in (gcp.head, gcp.worker):
        subnet = f"regions/{region}/subnetworks/{name}"
        assert request["networkInterfaces"] == [{"subnetwork": subnet}]
    assert not gcp.compute.projects.called


def test_gcp_nodes_admit_only_each_other_and_ssh_from_the_tunnel(gcloud_calls):
    rules = re.findall(r"firewall-rules create \S+ --network=pgsl (.*)", gcloud_calls)
    assert rules == [
        f"--allow=all --source-ranges={re.search(r'--range=(.*)', gcloud_calls)[1]}",
        "--allow=tcp:22 --source-ranges=35.235.240.0/20",
    ]


def test_only_the_gcp_head_has_rights_and_rays_own_account_is_disabled(gcp, gcloud_calls):
    [account] = gcp.head["serviceAccounts"]
    assert "serviceAccounts" not in gcp.worker
    [binding] = re.findall("add-iam-policy-binding.*", gcloud_calls)
    assert f"/roles/pgslHead --member=serviceAccount:{account['email']} " in binding
    own = re.search(r"startsWith\('(.*)'\)", binding)[1]
    zone = gcp.config["provider"]["availability_zone"]
    assert f"projects/PROJECT_ID/zones/{zone}/instances/{gcp.worker['name']}".startswith(own)
    rays_own = gcp.iam.projects().serviceAccounts().get.call_args.kwargs["name"].rpartition("/")[2]
    assert f"service-accounts disable {rays_own}" in gcloud_calls


@pytest.mark.parametrize(
    ("cloud", "tunnel"), [("aws", "open-tunnel --instance-id %h"), ("gcp", "start-iap-tunnel %h")]
)
def test_you_reach_the_head_by_a_tunnel_and_it_reaches_workers_privately(
    request, monkeypatch, cloud, tunnel
):
    cloud = request.getfixturevalue(cloud)
    monkeypatch.setattr(cloud.provider, "internal_ip", lambda _: "10.77.0.9")

    def ssh_command(config):
        processes = MagicMock()
        private = config["provider"]["use_internal_ips"]
        ssh = cloud.provider.get_command_runner("", NODE, config["auth"], "c", processes, private)
        ssh.run("true")
        return " ".join(processes.check_call.call_args.args[0])

    assert re.search(f"ProxyCommand=.*{tunnel}.* ubuntu@{NODE} ", ssh_command(cloud.config))
    _, sent_to_head = commands._set_up_config_for_head_node(
        cloud.config, cloud.provider, no_restart=False, map_head_auth_token=False
    )
    with sent_to_head:
        from_head = ssh_command(yaml.safe_load(Path(sent_to_head.name).read_text()))
    assert " ubuntu@10.77.0.9 " in from_head
    assert "ProxyCommand" not in from_head
