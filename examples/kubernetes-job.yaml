# Six clients, each reading one worker's keys. Each pod prints its report:
#
#   sed "s/START_TIME/$(($(date +%s) + 120))/" kubernetes-job.yaml | kubectl apply -f -
#   kubectl wait --for=condition=complete --timeout=10m job/objload
#   for pod in $(kubectl get pods -l job-name=objload -o name); do kubectl logs "$pod" >"${pod#*/}.json"; done
#   objload merge objload-*.json
apiVersion: batch/v1
kind: Job
metadata:
  name: objload
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 6
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: objload
          image: objload # built from the Dockerfile
          command: [objload, paired, "s3://data", "--endpoint=http://worker-1:29998"]
          args: [--rank=k8s, --start-at=START_TIME, -c32, -d60s, --json, -q]
          env:
            # Kubernetes gives the index, but not the count.
            - { name: JOB_COMPLETIONS, value: "6" }
