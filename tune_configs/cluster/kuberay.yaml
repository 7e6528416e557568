# Kubernetes, with KubeRay 1.6 or later: a cluster that lasts for one run.
# Build node/Dockerfile, put its name in place of IMAGE, then:  kubectl apply -f cluster/kuberay.yaml
apiVersion: v1
kind: PersistentVolumeClaim  # The run folder. Only the head mounts it, and it outlives the job.
metadata:
  name: pgsl-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pgsl
spec:
  entrypoint: rllib-pgsl run lr-epsilon --out /runs/lr-epsilon
  backoffLimit: 2  # A retry runs the same command, which resumes.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 3600  # Time to copy the results from the head.
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP  # The operator needs the jobs API. Nothing outside Kubernetes gets it.
      enableIngress: false
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: &image IMAGE
              env:
                # Even with statistics off, a head reports that they are. With no address, it cannot.
                - {name: RAY_USAGE_STATS_REPORT_URL, value: none}
              securityContext: &unprivileged
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: runs, mountPath: /runs}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: pgsl-runs}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            automountServiceAccountToken: false  # Only the head's autoscaler talks to Kubernetes.
            containers:
              - name: worker
                image: *image
                securityContext: *unprivileged
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi}
