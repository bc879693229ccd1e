"""A trained model's README.md, as the Hugging Face hub reads it."""

import yaml

from ray_pipeline.asr.models import is_hub_id
from ray_pipeline.corpus.wording import counted, markdown_text, span
from ray_pipeline.recipes.loading import commented_yaml
from ray_pipeline.training.folder import Trained
from ray_pipeline.training.selection import describe_left_out

_USE = {
    "xlsr": """from transformers import pipeline

recognise = pipeline("automatic-speech-recognition", model="path/to/this/folder")
print(recognise("speech.wav")["text"])""",
    "fastconformer": """from nemo.collections.asr.models import ASRModel

model = ASRModel.restore_from("model.nemo")
model.change_decoding_strategy(decoder_type="ctc")  # the head that was validated
print(model.transcribe(["speech.wav"])[0].text)""",
}


def model_card(trained: Trained, name: str) -> str:
    start, progress = trained.start, trained.progress
    model = start.recipe.model
    base = model.base if is_hub_id(model.base) else model.base.rpartition("/")[2]
    header = {
        "language": [start.language],
        "library_name": "transformers" if model.family == "xlsr" else "nemo",
        "pipeline_tag": "automatic-speech-recognition",
        "tags": ["vorba", model.family],
    } | ({"base_model": base} if is_hub_id(model.base) else {})
    if best := progress.best:
        result = (
            f"These are the weights of step {best.step:,}: WER {best.wer:.1%} and CER "
            f"{best.cer:.1%} on {counted(start.validation_clips, 'validation clip')}, with greedy "
            "CTC decoding. The same clips chose the step, so expect more errors on a test set."
        )
    else:
        result = (
            "These are the last step's weights. There was no validation split to score them on."
        )
    corpora = "\n".join(
        f"| {markdown_text(corpus.name)} | {corpus.clips:,} | {span(corpus.seconds)} "
        f"| {corpus.labels} | {markdown_text(', '.join(corpus.licences)) or 'not declared'} |"
        for corpus in start.corpora
    )
    recipe = start.recipe.model_copy(update={"model": model.model_copy(update={"base": base})})
    return f"""---
{yaml.safe_dump(header, allow_unicode=True, sort_keys=False)}---

# {markdown_text(name)}

A speech recogniser for 16 kHz audio, fine-tuned by Vorba from {markdown_text(base)} (revision
{markdown_text(start.base_revision)}) for {progress.step:,} of
{counted(start.steps, "planned step")}.
It writes lower-case text without punctuation, and numbers as words.

{result}

## Use

```python
{_USE[model.family]}
```

## Training data

| Corpus | Clips | Audio | Labels | Licences |
|---|---|---|---|---|
{corpora}

Clips left out: {describe_left_out(start.left_out)}. The terms of the base model and of this audio
apply to these weights.

## Settings

```yaml
{commented_yaml(recipe)}```
"""
