r"""Score models on corpora. It takes the arguments of `vorba evaluate`.

ray job submit --working-dir . -- python jobs/evaluate.py \
    --model s3://vorba/xlsr --corpus s3://vorba/corpus --out s3://vorba/scores
"""

import sys

from ray_pipeline.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
