"""Search, sampling and rollouts, written once against the decoding protocol."""
