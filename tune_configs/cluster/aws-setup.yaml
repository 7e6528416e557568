# The private network and the head's rights that aws.yaml needs, as a CloudFormation stack:
#   aws cloudformation deploy --region us-west-2 --stack-name pgsl \
#       --template-file cluster/aws-setup.yaml --capabilities CAPABILITY_NAMED_IAM
# The NAT gateway is billed by the hour until you delete the stack.
Resources:
  Network:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.77.0.0/16, EnableDnsHostnames: true}
  NodeSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: {Ref: Network}
      CidrBlock: 10.77.0.0/20
      AvailabilityZone: {Fn::Select: [0, Fn::GetAZs: ""]}

  # The way in: SSH through an endpoint that checks the caller's AWS credentials.
  Tunnel:
    Type: AWS::EC2::InstanceConnectEndpoint
    Properties:
      SubnetId: {Ref: NodeSubnet}
      SecurityGroupIds: [Ref: TunnelGroup]
      PreserveClientIp: false
  TunnelGroup:
    Type: AWS::EC2::SecurityGroup
    Properties: {VpcId: {Ref: Network}, GroupDescription: The SSH tunnel to pgsl}
  NodeGroup:
    Type: AWS::EC2::SecurityGroup
    Properties: {VpcId: {Ref: Network}, GroupDescription: The nodes of pgsl}
  FromTunnel:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {Ref: NodeGroup}
      SourceSecurityGroupId: {Ref: TunnelGroup}
      IpProtocol: tcp
      FromPort: 22
      ToPort: 22
  FromNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {Ref: NodeGroup}
      SourceSecurityGroupId: {Ref: NodeGroup}
      IpProtocol: "-1"

  # The way out, for packages and for the EC2 API.
  GatewaySubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: {Ref: Network}
      CidrBlock: 10.77.16.0/28
      AvailabilityZone: {Fn::GetAtt: [NodeSubnet, AvailabilityZone]}
  Internet:
    Type: AWS::EC2::InternetGateway
  InternetAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: {Ref: Network}, InternetGatewayId: {Ref: Internet}}
  NatAddress:
    Type: AWS::EC2::EIP
    DependsOn: InternetAttachment
    Properties: {Domain: vpc}
  Nat:
    Type: AWS::EC2::NatGateway
    Properties:
      SubnetId: {Ref: GatewaySubnet}
      AllocationId: {Fn::GetAtt: [NatAddress, AllocationId]}
  GatewayRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: {Ref: Network}}
  GatewayRoutesAssociation:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: {Ref: GatewaySubnet}, RouteTableId: {Ref: GatewayRoutes}}
  GatewayRoute:
    Type: AWS::EC2::Route
    DependsOn: InternetAttachment
    Properties:
      RouteTableId: {Ref: GatewayRoutes}
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: {Ref: Internet}
  NodeRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: {Ref: Network}}
  NodeRoutesAssociation:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: {Ref: NodeSubnet}, RouteTableId: {Ref: NodeRoutes}}
  NodeRoute:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: {Ref: NodeRoutes}
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: {Ref: Nat}

  # The head may list machines, and start, tag and end those of its own cluster in this subnet.
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: pgsl-head, Roles: [Ref: HeadRole]}
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: ec2.amazonaws.com}}
      Policies:
        - PolicyName: autoscaler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:DescribeInstances]
                Resource: "*"
              - Effect: Allow
                Action: [ec2:RunInstances]
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:subnet/${NodeSubnet}
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:security-group/${NodeGroup}
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:key-pair/*
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:network-interface/*
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:spot-instances-request/*
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*:*:volume/*
                  - Fn::Sub: arn:${AWS::Partition}:ec2:*::image/*
              - Effect: Allow
                Action: [ec2:RunInstances]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:instance/*"}
                Condition: {StringEquals: {aws:RequestTag/ray-cluster-name: pgsl}}
              - Effect: Allow
                Action: [ec2:CreateTags]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:instance/*"}
                Condition: {StringEquals: {ec2:CreateAction: RunInstances}}
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:TerminateInstances]
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:instance/*"}
                Condition: {StringEquals: {aws:ResourceTag/ray-cluster-name: pgsl}}
              - Effect: Allow  # An account's first spot request makes this role.
                Action: [iam:CreateServiceLinkedRole]
                Resource: "*"
                Condition: {StringEquals: {iam:AWSServiceName: spot.amazonaws.com}}

Outputs:
  SubnetId:
    Value: {Ref: NodeSubnet}
  SecurityGroupId:
    Value: {Ref: NodeGroup}
