"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# UnitNormalization(zero_row) breaks under mixed_float16: epsilon-underflow at
# keras/src/layers/normalization/unit_normalization.py:44
# The output is NaN in 16 of 512 entries, where float32 gives up to 0 in magnitude.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["KERAS_BACKEND"] = "jax"

import base64
import zlib

import jax
import keras
import numpy as np

x = keras.ops.convert_to_tensor(np.frombuffer(zlib.decompress(base64.b64decode(
    "eJxtj2k41WkfgLM1McixDaPMSd6yHB1UUsf/+R1TmKKY1hHVMEQhFxG5vIm0kLXsW0iiaBPZ/s/vONlDTEZJhEylTZJl"
    "JPO+1/V+eT/M/eX+cn+5Fyz4R07+n0/+c/I/5hgESbXt9NCWXCJTuBf5bstFMTtWwm3bfXB2nsHijRxhkV41/uQjYLil"
    "QJeY1sOESi1EX9Mmp3PqyHur35CN/ornl92hnzS5xCAkG5JfpUOZfSP1acqgc2ZncMX9clTyeIqSZX9BYrAkWtsO0nSn"
    "XMyStYE1SR2Y+sSR2jHuqK7RSLj1kjipnYpeAy9rf97WR1ZtOMek92eQMVcdNKuqovtX8HDvd5XUycABu6ee4eqba4mg"
    "op3uudaJbePvSPkmT7xTv5O5cWUDaKpKk+HHidComINVf7eTe/Z8THi3H0/wVbHz1CWap3CQyVuejIlZB8He6wPJv1yP"
    "8mEUwko+gXA4BdYRc+qtGIXWM2dgrU8HVT2eBbLWu4i0TAgUBVaQL0NrwGYRz8IzdQTIpASJ7Wonat+Ow/5TJWh5KR9d"
    "DYLhtV4KJjXPwEDDI7raEXBaZwoiwlngyY/B+U8esPm4M0r++zOw66Jos89W0Arzh+lqbbptzVJg1byht1pEDKpisPRO"
    "GpFqKobVD02wbb0m9W8boKV330GEFg96cjqJuaYVWsjLASePh+JfJZmHjTpYY2AEgZkqYGW3i7rVtRK/0fN4dojixPQg"
    "CSwxIN6JOuB/WkPo2eIHlTcOodtsHFz1LcKune+opfg827mtDyyLCIYk7sCQvBb2Xq8+Zq5NAFNBNFoOXsAJ/UG6ZH6e"
    "vp6dAqJwFDjbyhjlvizk6f0Cit+cxMU1DejMSYOt1vnEg/UCK+PLROjoBNnFK1DZNRJnQ1eBZclW3H3GGOMEozTAON7i"
    "NimnHvM30aheFxk7RZHhYi5sUGpHX+dYVLi+i1mwk8Hw8AbYHXoFR6rPEZlXXFY9MhmPTcrA42I+5SRZgWHXdgj0lxM6"
    "qlwHDxmWdv0QSK/UxcA+XAnFz5fD4ZkOTLZpqk0bs0Cb7fFEWaqFDZU4BD6H80mr3WYI7fhABU1+KPupi7ofOV9rxBWT"
    "02lKwh41I7azMgDP6N6mAc7vKRs5RXrMGzA8PpwRbuSSAZEPKR/VwLq8ozTPpgK9k+bozIwcnpL+g7R8vYjpczZgZYuQ"
    "HyItSiFPyZPNRqDCX45mHg9oL2cRlQ9OoxNmOdT2bA9mhF2EceNoKDB3wAdlNRjh9t+/gyrIc+YQ6bDL9OYiE1DtMwGR"
    "aD0qK9/G6uxWfGS5BKJ5aXiPSqBskQZ2OOxhpZ9Mo5G9JalauhAK1MuZ47xLlD3exLTbtxF9fxPRbqdZcKhuIkLplShn"
    "2EyrHsyRV03v2dopCdFVrrRQ97dhViY5AlYZmKBEUT0UZF4gJv1a0N96Gh8uzIR3qcbwMr8QHFu5aLx5ih44qiJMv3EW"
    "D5p9S4tOJ8I3us1MgIUaJEe20ekgllhbXMVcphvm/x5n9bmrUC3NAIJevKVfmq8h41KC2pkmYO6xnCqNLqIRE1HQLUjA"
    "OwoCnFZsoJ6COuavGh47NHyBTnuFsgPiPnZ+nTnacx3QMzaGSKm4obluEjaMXKLHji6jekeUhIzHGow67ge1NgCO/DR8"
    "PWEFHlGpOMQ3EInXacHCukEcHnxJ9mjxUd+7G97UnwO+zmvKVTfGFwczMUs0ROui4+nSqmo6e4xL5jRVYVSmjHzM2Yix"
    "spX4pegG0DBjvDe3Aq95y+Dd0bcoWfWZ+idP0vaH2qDeYQoyy4IE2bFHYGTxDdIYdLLWqVWXXN+wkd7Tb6UHVKNoqWsC"
    "KqbEE0fmBK4I3APK/mFUWLOFMXoyR368pQvGci0YP7CDeu5wgXNOvZi7uZEYOCmJwociUFmgzZDF3ei7JRS/c69F9anf"
    "YbuhHvm4ngPj0m5UcvIuzX3dgeVeyXTl+I/4KtcJchdfgKeVNfBEuBdcLTWx4o84lNu0CaS8K0jwgWGskKggByIdYNLJ"
    "j6k4wVAF8TZU0KvCnYN2INyUQ4c5vvRhSz8ECfjQ+IwlhcEcYhIvhnCtZyD/2QdK5NVgVmGh6I3LV0a8QYbGHhYxwV5+"
    "8Hw3X+RLOfjKOJq4LByjq/aVo1vAftATxxL7jGCs5OcRvx3bYcynVNA1bgfPrXOZAKdWOuKRhMFzN9nqz9bkotmvEMS+"
    "ZV1M35DOj8fQde9P2KIyzHLmz+D9Lz+D1w/vScGfceRxZClp+kVCOKP4kR4ekRftVbMjxVb27LJQaUxLCsGj/YO0+dZ6"
    "kla5AAvcvxdmvwhEVtYWRcHKokTxSdIhLyEq05TDW7qxtObWWnS5OAB5CScgpLcIVr90wYbABOiZ+EqehVjB1fpTUF7g"
    "ifrCXqrxyBmuTeqLau/WgVKGAqiuEbDiNhfytvsUNhmWUe2eGEj5VyGMxfGEXe6p7PsUPewpkEJT+wh08L/Ehk/eJ/mW"
    "8qzGrhjY1ONLFf68TaU6VNFwthOzS5qx8EMKmiYXQhPfHR7N34T/AE7s1FE="
)), "<f4").reshape((32, 16)).copy(), "float32")


def run(policy, dtype):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    layer = keras.layers.UnitNormalization()
    return layer(keras.ops.cast(x, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
jax.config.update("jax_disable_jit", True)  # op by op, since fused ops round less often

expected = keras.ops.convert_to_numpy(run("float32", dtype="float32")).astype("float32")
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = keras.ops.convert_to_numpy(run("mixed_float16", dtype="float16")).astype("float32")
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual))))
