"""Changes to a tiny model's folder."""

import json

from tiny import WEIGHTS, read_tensors, write_tensors

INDEX, STATE = "model.safetensors.index.json", "training.state"
TOKENS, HEAD, NORM = "model.embed_tokens.weight", "lm_head.weight", "model.norm.weight"
ATTENTION, MLP = "model.layers.0.self_attn", "model.layers.0.mlp"
MISSING = object()


def changed(mapping, changes):
    return {key: value for key, value in (mapping | changes).items() if value is not MISSING}


def change_tensors(folder, changes):
    write_tensors(folder / WEIGHTS, changed(read_tensors(folder), changes))


def change_config(folder, changes):
    path = folder / "config.json"
    path.write_text(json.dumps(changed(json.loads(path.read_text()), changes)))


def family(name):
    return {"model_type": name, "architectures": MISSING}


def shard(folder):
    """Gives the index's map."""
    tensors, places = read_tensors(folder), {}
    (folder / WEIGHTS).unlink()
    for number in range(3):
        name, part = f"model-0000{number + 1}-of-00003.safetensors", list(tensors)[number::3]
        write_tensors(folder / name, {key: tensors[key] for key in part})
        places |= dict.fromkeys(part, name)
    write_index(folder, places)
    return places


def write_index(folder, places):
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))
