"""Curator's NeMo adapter for a .nemo file; its own takes only a name on the hub.

This module must not import Silero, which limits its process to one thread.
"""

import torch
from nemo_curator.models.asr.nemo_asr import NeMoASRAdapter


class NeMoFile(NeMoASRAdapter):
    def download_weights_on_node(self) -> None:
        pass

    def _load_checkpoint(self, device: torch.device) -> torch.nn.Module:
        from nemo.collections.asr.models import ASRModel

        return ASRModel.restore_from(self.model_id, map_location=device)
