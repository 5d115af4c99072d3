"""Shetty's tables as sweeps: each row's name, and its flags for `train_tf.py --task remove`."""

_JOINT = "--set edit=pixels inpainter.training=alternating"
_PLAIN = "loss.style=0 loss.variation=0"

SWEEPS = {
    "priors": {
        "none": "--prior none",
        "boxes": "--prior boxes",
        "pascal-10": "--prior pascal --prior-count 10",
        "pascal-100": "--prior pascal --prior-count 100",
        "pascal": "--prior pascal",
    },
    "inpainter": {
        "plain": f"{_JOINT} inpainter.buffer=false inpainter.critic=global {_PLAIN}",
        "buffer": f"{_JOINT} inpainter.critic=global {_PLAIN}",
        "local-critic": f"{_JOINT} {_PLAIN}",
        "tv-and-style": _JOINT,
    },
    "joint": {"apart": "--set edit=pixels inpainter.training=first", "joint": _JOINT},
}
