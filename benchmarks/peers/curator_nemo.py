"""Curator's NeMo adapter, given all its threads, and able to open a .nemo file."""

import os

import torch
from nemo_curator.models.asr.nemo_asr import NeMoASRAdapter


class Adapter(NeMoASRAdapter):
    def download_weights_on_node(self) -> None:
        if not self.model_id.endswith(".nemo"):
            super().download_weights_on_node()

    def _load_checkpoint(self, device: torch.device) -> torch.nn.Module:
        from nemo.collections.asr.models import ASRModel

        # Ray sets this to the stage's CPUs. Silero, if this process imported it, has left one.
        torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
        if self.model_id.endswith(".nemo"):
            return ASRModel.restore_from(self.model_id, map_location=device)
        return super()._load_checkpoint(device)
