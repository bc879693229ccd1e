r"""Fine-tune a model. It takes the arguments of `vorba train`, and resumes when submitted again.

ray job submit --working-dir . -- python jobs/train.py \
    --recipe xlsr --corpus s3://vorba/corpus --out s3://vorba/xlsr
"""

import sys

from ray_pipeline.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
