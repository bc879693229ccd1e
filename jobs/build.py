"""Build a corpus. It takes the arguments of `vorba build`, and resumes when submitted again.

ray job submit --working-dir . -- python jobs/build.py s3://vorba/audio --out s3://vorba/corpus
"""

import sys

from ray_pipeline.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["build", *sys.argv[1:]]))
