r"""Train on labelled speech, label a crawl, train on both, and print the WER grid. It resumes.

ray job submit --working-dir . -- python jobs/experiment.py \
    --labelled s3://vorba/echo --audio s3://vorba/sittings.jsonl --out s3://vorba/experiment
"""

import sys

from ray_pipeline.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["experiment", *sys.argv[1:]]))
