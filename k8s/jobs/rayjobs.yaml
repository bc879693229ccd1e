# Each job makes a cluster of its own from ../base/raycluster.yaml and deletes it at the end.
# They are created suspended. Set the entry point, then start one:
#   kubectl -n vorba patch rayjob vorba-build --type merge -p '{"spec": {"suspend": false}}'
apiVersion: v1
kind: List
items:
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: vorba-build
    spec:
      entrypoint: python jobs/build.py s3://vorba/audio --out s3://vorba/corpus
      <<: &job
        suspend: true
        submissionMode: K8sJobMode
        backoffLimit: 3 # each retry gets a new cluster, and resumes from what is stored
        preRunningDeadlineSeconds: 3600
        activeDeadlineSeconds: 1209600 # 14 days
        shutdownAfterJobFinishes: true
        submitterConfig:
          backoffLimit: 5 # a new submitter follows the running job
        submitterPodTemplate: # its image and security come from the head
          metadata:
            labels:
              app.kubernetes.io/part-of: vorba
          spec:
            restartPolicy: Never
            automountServiceAccountToken: false
            containers:
              - name: ray-job-submitter
                resources:
                  requests: {cpu: 100m, memory: 256Mi}
                  limits: {cpu: "1", memory: 1Gi}
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: vorba-crawl
    spec:
      entrypoint: >-
        python jobs/crawl.py cdep --from 2024-02-01 --to 2024-02-29 --out s3://vorba/sittings.jsonl
      <<: *job
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: vorba-train
    spec:
      entrypoint: >-
        python jobs/train.py --recipe xlsr --corpus s3://vorba/corpus --out s3://vorba/xlsr
      <<: *job
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: vorba-evaluate
    spec:
      entrypoint: >-
        python jobs/evaluate.py --model s3://vorba/xlsr --corpus s3://vorba/corpus
        --out s3://vorba/scores
      <<: *job
  - apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: vorba-experiment
    spec:
      entrypoint: >-
        python jobs/experiment.py --labelled s3://vorba/echo --audio s3://vorba/sittings.jsonl
        --out s3://vorba/experiment
      <<: *job
