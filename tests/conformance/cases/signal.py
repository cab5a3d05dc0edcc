"""Fourier and Hadamard transforms, and the front end of speech models."""

import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.case import Case
from tests.conformance.graph import Tensor, floats, op, tensor


def rfft(shape, lengths):
    return op("RFFT2D", floats(*shape), lengths, out="complex64")


def any_length(shape, lengths):
    """LiteRT takes only powers of two."""
    output = rfft(shape, lengths)
    expected = np.fft.rfft2(output.producer.inputs[0].data, lengths).astype("complex64")
    return Case(f"rfft2d_{lengths[0]}_by_{lengths[1]}", output, expected=[expected], runs=2)


def custom(name, *inputs, out=None, **options):
    return op(name, *inputs, out=out, custom_options=flexbuffers.Dumps(options))


def spectrogram(audio, window_size=48, stride=20, magnitude_squared=True):
    options = {"window_size": window_size, "stride": stride}
    return custom("AudioSpectrogram", audio, magnitude_squared=magnitude_squared, **options)


def mfcc(spectra, rate=16000, lower=20, upper=4000, channels=40, count=13):
    options = {
        "lower_frequency_limit": lower,
        "upper_frequency_limit": upper,
        "filterbank_channel_count": channels,
        "dct_coefficient_count": count,
    }
    return custom("Mfcc", spectra, rate, **options)


def powers(*shape):
    return floats(*shape, low=0, high=9)


def hadamard(x, size):
    options = {"hadamard_size": size, "random_binary_vector": [1] * size}
    return custom("aeq.hadamard_rotation", x, out=Tensor(shape=x.shape), **options)


CASES = [
    Case("rfft2d", rfft((2, 3, 4, 16), [4, 16])),
    Case("rfft2d_cropped_and_padded", rfft((2, 5, 11), [8, 4])),
    Case("rfft2d_one_row", rfft((3, 1, 400), tensor([1, 512]))),
    *(any_length((2, 1, n), [1, n]) for n in (1, 2, 3, 6, 31, 37, 74, 400, 1155, 10007)),
    any_length((2, 7, 9), [5, 12]),
    any_length((40, 3), [41, 5]),
    Case("rfft2d_zero_length", rfft((4, 6), [0, 8]), error="must be positive"),
    Case("rfft2d_huge_length", rfft((4, 6), [1, 2**31 - 1]), error="memory limit"),
    Case("spectrogram", spectrogram(floats(200, 1)), runs=2),
    Case("spectrogram_stereo", spectrogram(floats(300, 2), 64, 70, magnitude_squared=False)),
    Case("spectrogram_shortest_window", spectrogram(floats(9, 1), 2, 1)),
    Case("spectrogram_no_frame", spectrogram(floats(10, 1))),
    Case("spectrogram_window", spectrogram(floats(9, 1), 1), error="option window_size is 1"),
    Case("spectrogram_stride", spectrogram(floats(9, 1), stride=0), error="option stride is 0"),
    Case("spectrogram_text", spectrogram(floats(9, 1), "4"), error="window_size is not a number"),
    Case("spectrogram_rank", spectrogram(floats(99)), error="rank must be 2"),
    Case(
        "spectrogram_damaged_options",
        op("AudioSpectrogram", floats(9, 1), custom_options=b"\xff" * 9),
        error="not a valid FlexBuffer map",
    ),
    Case("mfcc", mfcc(powers(2, 3, 257)), runs=2),
    Case("mfcc_of_audio", mfcc(spectrogram(floats(1600, 1), 480, 160), tensor([22050]))),
    Case("mfcc_empty_bands", mfcc(powers(1, 2, 17), lower=0, upper=8000, count=40)),
    Case("mfcc_fractional_limits", mfcc(powers(1, 2, 129), lower=125.7, upper=7600.5, channels=20)),
    Case("mfcc_silence", mfcc(tensor(np.zeros((1, 1, 65), "float32")))),
    Case("mfcc_rate", mfcc(powers(1, 2, 65), tensor(0)), error="the sample rate is 0"),
    Case("mfcc_limits", mfcc(powers(1, 2, 65), lower=5000), error="must be above"),
    Case("mfcc_count", mfcc(powers(1, 2, 65), count=41), error="only 40 channels"),
    Case("mfcc_channels", mfcc(powers(1, 2, 65), channels=10**9), error="over the limit of 1024"),
    *(Case(f"hadamard_{n}", hadamard(floats(2, 5, 512), n)) for n in (1, 2, 8, 64, 512)),
    Case("hadamard_matrix", hadamard(floats(3, 4096), 4096)),
    Case("hadamard_vector", hadamard(tensor([1.0, 2, 3, 4]), 4), expected=[[5.0, -1, -2, 0]]),
    Case("hadamard_size", hadamard(floats(2, 12), 12), error="not a power of two"),
    Case("hadamard_row", hadamard(floats(2, 12), 8), error="does not divide the last axis"),
]
