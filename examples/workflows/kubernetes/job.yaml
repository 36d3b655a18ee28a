# Runs a batch as four shards. A pod that is evicted is replaced, and goes on where it was.
# It needs:
# - the image of the Dockerfile beside this; the name below is a placeholder
# - a secret, agentrun, with the key ANTHROPIC_API_KEY
# - a ReadWriteMany claim, agentrun, with a folder out, and in repo a checkout whose
#   .agentrun/ has ../../tasks/batch.yaml and batch.items.csv
# - nodes whose kernel has Landlock: a pod without privileges can't run bubblewrap
apiVersion: batch/v1
kind: Job
metadata:
  name: agentrun
spec:
  completionMode: Indexed
  completions: 4 # the N of --shard
  parallelism: 4
  backoffLimitPerIndex: 1 # items that failed get one more try
  podReplacementPolicy: Failed # a shard runs in one pod at a time
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob # a bad task or items file, or no key
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agentrun
          image: registry.example.com/agentrun:1
          workingDir: /data/repo
          command:
            - sh
            - -c
            # Kubernetes counts from 0, and shards from 1.
            - >-
              exec agentrun batch .agentrun/batch.yaml --items .agentrun/batch.items.csv --out ../out
              --shard "$((JOB_COMPLETION_INDEX + 1))/4" --jobs 4 --max-cost-usd 10
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: {name: agentrun, key: ANTHROPIC_API_KEY}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data/repo, subPath: repo, readOnly: true}
            - {name: data, mountPath: /data/out, subPath: out}
            - {name: home, mountPath: /home/agent}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: agentrun}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
