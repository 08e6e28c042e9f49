"""The two neural networks, trained by Adam in JAX.

Each gives a logit for each zone: a softmax over emergency and quiet is the sigmoid of one number.
"""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np

from tocsin.errors import InputError, install_command
from tocsin.readings.rainfall import Singles
from tocsin.readings.times import Ints

try:
    import jax
    import jax.numpy as jnp
    import optax
except ImportError:
    raise InputError(f"The methods cnn and mlp need JAX: {install_command('neural')}") from None

HIDDEN = 128
CALL_ROWS = 512  # trained in one compiled call; a fixed size serves records of any length
BLOCK_ROWS = 64  # predicted in one, so that rounding is the same however rows are divided
ADAM = optax.adam(1e-3, eps=1e-7)
TILE, KERNEL, WINDOW = (  # Winograd's transforms, along both axes at once
    np.kron(matrix, matrix).astype(np.float32)
    for matrix in (
        np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
        np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
        np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
    )
)

Layers = list[tuple[Any, Any]]  # kernel [in, out] and bias; a convolution's in is (y, x, channel)


def shapes(convolutional: bool, image: tuple[int, ...], zones: int) -> list[tuple[int, int]]:
    side, _, channels = image
    if not convolutional:
        return [(side**2 * channels, HIDDEN), (HIDDEN, zones)]
    return [(9 * channels, 32), (9 * 32, 64), ((side // 2 - 2) ** 2 * 64, HIDDEN), (HIDDEN, zones)]


def initial(sizes: list[tuple[int, int]], rng: np.random.Generator) -> Layers:
    """Glorot's uniform kernels and zero biases. A convolution's unit feeds nine places."""
    layers = []
    for depth, (inputs, outputs) in enumerate(sizes):
        limit = np.sqrt(6 / (inputs + outputs * (9 if depth < len(sizes) - 2 else 1)))
        kernel = rng.uniform(-limit, limit, (inputs, outputs)).astype(np.float32)
        layers.append((kernel, np.zeros(outputs, np.float32)))
    return layers


def packed(layers: Layers) -> Singles:
    return np.concatenate([np.ravel(part) for layer in layers for part in layer])


def unpacked(weights: Singles, sizes: list[tuple[int, int]]) -> Layers:
    parts = np.split(weights, np.cumsum([(inputs + 1) * outputs for inputs, outputs in sizes])[:-1])
    tables = [part.reshape(-1, outputs) for part, (_, outputs) in zip(parts, sizes, strict=True)]
    return [(table[:-1], table[-1]) for table in tables]


def dropout(values: jax.Array, rate: float, key: jax.Array | None) -> jax.Array:
    """Its bits are a hash of each unit's number, which costs far less than Threefry."""
    if key is None:
        return values
    bits = jax.lax.iota(jnp.uint32, values.size).reshape(values.shape) + key
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's finaliser
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return jnp.where(bits >= np.uint32(rate * 2**32), values * (1 / (1 - rate)), 0)


def _convolved(images: jax.Array, kernel: jax.Array) -> jax.Array:
    """3 x 3 with no padding, as one matrix product. XLA's own convolution is slow in a loop."""
    count, side = len(images), images.shape[1] - 2
    patches = [images[:, y : y + side, x : x + side] for y in range(3) for x in range(3)]
    product = jnp.concatenate(patches, axis=-1).reshape(-1, len(kernel)) @ kernel
    return product.reshape(count, side, side, -1)


def _convolved_and_pooled(maps: jax.Array, kernel: jax.Array) -> jax.Array:
    """Winograd's F(2 x 2, 3 x 3) gives a pooling window in 16 products, not 36 (Lavin and Gray)."""
    count, half, channels = len(maps), maps.shape[1] // 2 - 1, maps.shape[-1]
    pairs = maps.reshape(count, half + 1, 2, half + 1, 2, channels)
    spans = [(slice(at // 2, at // 2 + half), at % 2) for at in range(4)]
    tiles = jnp.stack([pairs[:, *y, *x] for y in spans for x in spans]).reshape(16, -1)
    tiles = jnp.dot(TILE, tiles).reshape(16, -1, channels)
    kernels = (KERNEL @ kernel.reshape(9, -1)).reshape(16, channels, -1)
    windows = WINDOW @ (tiles @ kernels).reshape(16, -1)
    # A select has a cheaper gradient than a maximum, which shares it among ties.
    highest = reduce(lambda one, other: jnp.where(one >= other, one, other), jnp.unstack(windows))
    return highest.reshape(count, half, half, -1)


def forward(layers: Layers, images: jax.Array, keys: Any = (None, None, None)) -> jax.Array:
    """Logits [row, zone]. Two layers are the MLP, four the CNN. Keys turn dropout on."""
    *convolutions, (kernel, bias), (last_kernel, last_bias) = layers
    count = len(images)
    if convolutions:
        (first, first_bias), (second, second_bias) = convolutions
        maps = dropout(jax.nn.relu(_convolved(images, first) + first_bias), 0.25, keys[0])
        # The maximum commutes with the bias and the ReLU, which so have a quarter of the work.
        maps = _convolved_and_pooled(maps, second)
        maps = dropout(jax.nn.relu(maps + second_bias), 0.25, keys[1])
        hidden = dropout(jax.nn.relu(maps.reshape(count, -1) @ kernel + bias), 0.5, keys[2])
    else:
        hidden = jnp.tanh(images.reshape(count, -1) @ kernel + bias)
    return jnp.asarray(hidden @ last_kernel + last_bias)


def loss(layers: Layers, images: jax.Array, struck: jax.Array, keys: Any) -> jax.Array:
    """The mean cross-entropy of the labels that are known."""
    known = ~jnp.isnan(struck)
    each = optax.sigmoid_binary_cross_entropy(forward(layers, images, keys), struck > 0)
    return jnp.sum(each * known) / known.sum()


@partial(jax.jit, donate_argnums=0)
def _steps(state: Any, count: int, *batches: jax.Array) -> Any:
    def step(index: jax.Array, state: Any) -> Any:
        layers, moments = state
        gradient = jax.grad(loss)(layers, *(part[index] for part in batches))
        change, moments = ADAM.update(gradient, moments)
        return optax.apply_updates(layers, change), moments

    return jax.lax.fori_loop(0, count, step, state)


def _batches(count: int, size: int, epochs: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Shuffled anew for each epoch, whose last batch is filled up with -1."""
    for _ in range(epochs):
        yield from np.r_[rng.permutation(count), np.full(-count % size, -1)].reshape(-1, size)


_started = jax.jit(lambda layers: (layers, ADAM.init(layers)))
_forward = jax.jit(forward)


def train(
    layers: Layers,
    images: Singles,
    struck: Singles,
    batch_size: int,
    epochs: int,
    rng: np.random.Generator,
) -> Layers:
    batch_size = min(batch_size, len(images))
    struck = np.vstack([struck, np.full_like(struck[:1], np.nan)])  # row -1 teaches nothing
    batches, steps = _batches(len(images), batch_size, epochs, rng), -(-CALL_ROWS // batch_size)
    state = _started(layers)
    while some := list(islice(batches, steps)):
        rows = np.resize(some, (steps, batch_size))
        keys = rng.integers(2**32, size=(steps, 3), dtype=np.uint32)
        state = _steps(state, len(some), images[rows], struck[rows], keys)
    trained: Layers = jax.device_get(state[0])
    return trained


def logits(layers: Layers, images: Singles) -> Singles:
    layers = jax.device_put(layers)
    blocks = np.resize(images, (-(-len(images) // BLOCK_ROWS), BLOCK_ROWS, *images.shape[1:]))
    return np.concatenate([_forward(layers, block) for block in blocks])[: len(images)]
