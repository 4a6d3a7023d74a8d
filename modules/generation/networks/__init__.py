"""Networks, and the decoding protocol that they all meet."""
