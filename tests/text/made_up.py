"""Made-up secrets, put together here so that no scanner takes them for real ones."""

import base64
import hashlib
import textwrap

RANDOM = "q7Lm2Xv9Rt4Kp8Zs3Wd6Hn1Bc5Jf0Gy7Ua2E"
KEY_LINES = textwrap.wrap(base64.b64encode(hashlib.shake_128(b"key").digest(500)).decode(), 64)
KEY = ["-----BEGIN RSA " + "PRIVATE KEY-----", *KEY_LINES, "-----END RSA " + "PRIVATE KEY-----"]
