"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFBertModel(inputs_embeds) breaks under mixed_float16: dtype-mismatch at
# transformers/models/bert/modeling_tf_bert.py:195
# Its float inputs are all float32. It raises InvalidArgumentError in inference: cannot compute
# AddV2 as input #1(zero-based) was expected to be a float tensor but is a half tensor
# [Op:AddV2]

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import base64
import zlib

import numpy as np
import tensorflow as tf
import transformers

VOCABULARY = 100
WIDTH = 32


def bert_config(layers=1):
    return transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * WIDTH,
    )


def bert(layers=1, **options):
    return transformers.TFBertModel(bert_config(layers), **options)


inputs_embeds = tf.constant(np.frombuffer(zlib.decompress(base64.b64decode(
    "eJwNl2k0lW0UhkPGzKIUQjJPlUqc99lHQiIUqZBCaB6UyKekkGQIKZREkiSUEHmffcicMYWSokE0qTTQ5Ov3/nWvve51"
    "3VdwyyBsHWwhyfEhcH+7FFdDfBReGIbgpOl+8P4zi27d0sWOL31AtI/Kkex5leDZtQx4xhPMtGUvycaefPKbQeCXX0O3"
    "rbxEBHPd0GjLXF6ssxbctNsIJ/4yeM1ShpunXYkrdpkzqjeAKi2ohTG5KojJVyGRF6vJBysfZGP+4Cm1W/SLoirRDcmA"
    "lDdpUOJYT3c1pNPfi6NQ814pSvs/Qf6SCUgM5kdruwGa5n4JL4jagMmZNjzXu4HaM76oMLOeqNby4zeVc7jj2VDVaoc+"
    "YmgWzaT1p5NRb3VcXFFBPTX10W3GHequ64QPvz/FhUWLiHlZK12X34Etn9+T0uVb8VatC1N4xQwUp08lL3oSoV7yIlZM"
    "tpJyRyM8/d4TjxhNx47jmTRLwo/JmpuCiRf8wHHHR5J9uRbFwyiEFXwB7ouzsISY0p2SJ9F6PAoW7Wqj0w9dAFHrtWSq"
    "YAjkBZaRX4MmYCOiz9l67hWQb3wkrrOVyE/7DJ7HC9AiMxu9dYNhWPssnmkch2d1XXThBsAf6t/hWDgL+v/+dOqLP9ge"
    "8kD+w1+BXXKSNu5aBbPDAuBHpQp1MFEGVn4nPK7kEd2KWLxxK5UINFyDhe3zsWWpIg1oeUZv3H4Px2brQ/fFDmKqaIUc"
    "cTGQydLHms38THu9Ot7VNYDA83JgZb+WbqluJvtGTuGJQYpjPwZIYIEu2ZmoDgGRM7lbm/bBncJtuOVnPFzdk4edLu+p"
    "Rc0ptsOhDyzyCIYkOmNIVhNb/lgHzy86DQvMY9BiIAnHdAao0t+/dPjndyAS+0HGoYSR7buA+trrQVL4KErdrUMPmVRY"
    "ZZ1N/NkdYGV8mXA3uEPGNU2U9Y7An6GGYFGwCl2jjDHefIQeME7g3CSl1P9vERrUaiBjL8nTk1IFM+lW3OMRhxLX1zJT"
    "XBgMD68D19Ar+Koymgi+UWUVIlLw4DdB6LlmRGXOWIFe5xoIDBDjbpC7Dv6CLO2cE0ivVMfCRtSCa8/nwvbxNkyxaahK"
    "HeWgzZoEIivQxIbybYNd27NJs70thLZ9pOYN+1D0Syf13X2qykC1hkSmSnO75Q3YjjsHMErjJj3g8YGyEd9Jt2kdhieE"
    "M1xLVfKMt4uUjszE6qz9NMumDHee+U3Hx8Xw+NRHpOlPMqb9tgErO4TskKm8s+QJ6bU1ADmjubjY/z59LCNCxYNT6dji"
    "i9TuRDemhyXDZ+MYyDF1wvsld/HYln/5/ORQ30OGTA27TItE5sP0vvnA4y1FWdmbWJnRjF0WShCjn4rllA9F82Zim9M6"
    "dmrvDzRwtCAVykKQo1DKHNLPpOyhBqbVsYXoBMznubr/BKfKBsKdqoVieo204v5v8qbhA1v1nY93VXUqV8PnBSuYcgwM"
    "decjX14t5JxPIvP7Z0N/cyS2C52H9+eMYSg7FzY0q6Kx7Xe6ab8cN63wBPotnkbzIhNBWKOROcCRh5SIFvojiCXWnKt4"
    "iXkIfyc/szqqhiifqgtBL9/RX435yHgVoMr5+WDqP5dKj4jQY2Mn4aH5abwlYY4/JOvoVvNqZuKuPjv4Ion+2BHKPqvp"
    "Y/8uMUVHVSfcGhdLBOS2oKnGGax7lUkP7lej2ruluYy/CZ48tA+qbAA2GKXi8JgV+J88h4NGuryaJbNBqHoAXwwMkXWz"
    "jVBn50N4WxsNRurDVFXBGF/6nccLvEFaHZNAlSsq6c+DquS34nQYESwhny5aYpzoHfyVVwg0zBjLf2ti/k5BvD3yDvkr"
    "vtKAlG+0tV0FFNoWgKBakHlG3G54JVVI6oOOVrk3a5DrZpa0XKeZbpp+kt7wPo2SZxPIBuYIagauA9mAMMq9u5Ix6P1N"
    "lhVrgLFYEyY8c6Zbnb0g2v0xXrKtJ7ru0rzwwWMoa67CEKmHuGdlKM7wrUKF7w9gjZ42+bRUBj5P3UL5v92ml4bbsHRH"
    "CtX6vAzfXHKHS1JJ8OTOXejluoG3hSKWPYpHseXLQWBnGQne9ALL+MrIpggn+Oa+jyk7wlCJGgeU0K5AlwF74C6/SF/I"
    "7KHtTf0QZG4E9U9ZkhssQ+Yn1ED47Kcg/nUXFIjLw08JId5brz9MjZkgjdvOY4J37IPnrka8PVQG3xjHEC+hUWq4sRS3"
    "HPAE7Zo44pgejHeMssg+5zUwuuuGeedne3hufYk54N5MX/mfweDfRWzlV2uSvHgzBLHvWK8Fb0nHp4Po7bYCm+ResDJ/"
    "o/Der9WwY84HkvM6nvRE3CAN6/m445Kf6PZX4jw3eXtyzcqRVQudiqlnQnB//wBtLF5KUu9MwRzfWdyMl4HIitohL1iW"
    "l1hzlLSJ8/FKFMWwWCOO3i1ehF7JzyDr9BEIeZwHC4e8sC7wNHSP/SFPQ6zgau1xKM3Zijrcx3Rmlwfkf9PhVd2uBul0"
    "CZhuYs7WtHiRdw+PY4NeCVXpjoWz83JhNF6f2+l7jv1wVhu7cwRwgeMxdArIZMO/3SPZFuLszLWxsLx7D5V4fZMKtE1H"
    "vZ8dmFHQiLkfz+KClFxoMPKFrr9FMBKZj69//cL9E9r4QtSErHWZJF/nRsHsuERSJ/Uc6BcfmoDbUGdBD15K9sG6D0FE"
    "/7gPurftAa2G2+B0dQYvesFGKFgrxbNNbCUJjRfApiuC6Wu5jA+eyeOW75F080UzalzrSJeKDbIR6W7k1K10FH8YRL1d"
    "awA+1dJQ8pJu4o+Bwqa5vO1LzkFArRq+eqpF1JfXMees9oEh/0mqmGyAHXNy4ZLDDN7z5FzOg+gCPPR9Ge6+M4V769pi"
    "1o1nQ7hir7Ag2wzXW9uS1uxSYvNeGUQ8JDg4IgSzXIfJqMlbdEqewVikLIeN/DPgtl0ljWEcsFcjAYUWCtF7Iolw5+EE"
    "5n/URvHXifjzywrgvJHAHT8+UWFtT3pW7BVZ/KaR8n9dxjusMA2Y5gGysX0zLauOwSil20RHr4Zo5n2ifR83UlZlN0oN"
    "LKbBB+qxI/8RUa/Zh06d+0nq9xIUlJyBVitesB2JDzH3wTsma04NPSH4HK915KLmyCzQtvQFKTlh+pnTTmCJL1lfm0dU"
    "z+eA82seRusbQOHZe1Q9x5eG8NLpCjkenRy7gFasOTk4+AjYd76sc0xp5cMvRhh29hPreeMj2XGapXwbhunN4Dbiwb8D"
    "GZtwcmHKGrgvWwgmsyrYXRJFcMo/Au4Lh+G21+dxgcYFqnP7OCyedoa9VauIw0X1MO91ErkYMZ036J1NvNUE4ZugP8nn"
    "DpH7DSfZBdV5+LaFpQNyAajUuBuXFmRhbsEbUn+4kfkY+JoKmGtixyBWSc6NAVmrKbzv33iksWQaKpl9xhbxCTQs2IbK"
    "DZvJKWgiil57kRocA2eNMnh6v5no+s3A8fcJkOFlAdslPYFPUhvXbVvECz8kzLWc34anwmVZdc+ZXHeLa6STbz9EO/Dw"
    "XMxLXLxJBIszTsEFm5vUdpcdfipfSZ6ExkDr2B2UG0tHsyFbVFKOBcnAvcQkUIQ7XLkHvqMUK/sxCwqS1pPKQBN8JGsI"
    "QcsW4MfCM7Tp6zW4vrOdvZG+Cq+zH6ho8zFw2C+Bn+TqaWw2P/5w5ZC3nnX0h0grrlTxQcv7u3HGvEzYOs0JslwVQHcT"
    "H5b3OGHBez7kz4lC9QdzuG4lUrx+b2lYvDMHxW49Ym99CMXYqrP49XMi+lweABVDESoluBwlV0iC/mkdjrqLKZDwEZzY"
    "d564tFuBRdFDfHLoNQlRegyVu/ZXXbNZA+H5ejBzziIMeKHOrEhuxPkyb6iFSDRRVl4KnplNnD4nUxDRj8Nr1h1s62gG"
    "Zyu+h3AHd6oUNknvDRdyBO124HIvKxIxXEmXrnyNB8b3sPwp2RTGOjD78El2yWUKugcEwfKqEuiWXUch/a9ET2AmObZH"
    "GBq8e4mdRCEOJeuwXQLL8JfGKlamyheFJ69Cxmt3lFPzwxpeKuP97CQG73pME4Jd0DbrNuzTtQVt3x1s+qpG+vP5Xhg5"
    "2E4qp0ySWYndVe9n9GKiyxC7bLUIrlefB5IR4fDfHm007hglK+Y/g6WjurjYtgdkLN1QUaGKo3BhcdULXw5HJsAVG9bN"
    "wPJ/9xz/q2TjzzzyPFCSmxhaBAqR/Oi4NpeoWobBjeKfHHIpngWuM9Mj6Akn9TagJs2lGU8/kb+BmcRobSA548rS2ePB"
    "YJ8owr0p30GUO6zogmALSJsqhqXvAIO8hZgY+3m8K7eTUVL7Fn1sfgNzDSIwJOM5LbZ/gDnD7TRIWBRTVDo4q6qSYTLH"
    "mFjGFHAaCu8zVx9vJUc0jqGz1Dv2yvSLRDqwCHef3wjR22OgL0sNLdSCqHznZkwTWwjq3SdQoNOHGrxwxz2lTozDtdcY"
    "1nQNAv5xTM0lkMnJ3EA/KVpiwj+n6izfA96nhfBBdwwZMlyFRTfmoVfzZ8I12g3zohbSYL4yFGInodPaHavW1KHENE3u"
    "mv42KjXrLo58M8RewyoiMriMfBBzQ37HEYAoQWy/fA75PgXCXZV8MLNZjRs2laD/6+PgJizA+8SXgXH5QeBW4c22qJ+g"
    "Xjm3ydBeJeppnot7XS+DVPo1KFm2hgQ8M2W2V8lzz0fHUes3EdQ2o5LYuFTByPP7kO0TQVP7M4iYbzGuvZtJrZTXYf/z"
    "ozjM9IB910p0niGC0U53ydx/HKhw+U6s04y5Ue9S2f8ORpDo2XGkpKgctj3hg27Rj2xGfAD6OIaQ5ZtK4LTyA/p4qzDo"
    "SoaSS1IbYd1UBwwyUuDG3b2Mx3Xu0keae2Hbh3Nk4pALqPL9pe4L09i8rSs4R/sb4Rsaw+0vdtC7SxtvigTD4F8/EtF+"
    "EzYOTeH6S2fQH0IdVGLBRjwmJEd7Uu/R79J3iLPodBozt4I6L4+GdzP3ojOvn6T2tNMle5cC1+km3DI6T2XaB0mI/BLy"
    "JdcepyQeJOnCZ0ibTxeR17Gjr9/wmLevkrDSrZwmOUuC3qEtkLu0lzoe6GY6oraRGicHMnevGNSVDaOoyEp2ad0B0iV2"
    "FHWtuuH+nnkkV7kRyjetxAf/XHZzti+xfN6Nn+d4kIFZDcwavmMQELQQzuEjWhcSi536fSDRuBJ5XZF4+mkMPhVIgCvd"
    "U7HhCxdP/xUnTiPONP+cAZ4VtIBlHtFQx4TCY5flMKrRRuydXqJA/iNwuZhONIpng0J5PMwMLoflpt1kePIZueeniCon"
    "hRmnfDcUcjBFu+otWFk7hxaviALu55Xc+eLLSGtqAU68zYL1U9LpFWUdbHzhSppaLqJ3qw8x+3ubdQ9pYv6uuEe8lsYw"
    "AT2RnILERLKl6CG5KByBX0XL0Sg4lB3wKccSyxKmfPVeKNgxG/brRqGOmQfOnpFHhg+20iuq2bS/bSY8oKF4eXcrXfTA"
    "HpdHRmLINnfU2W0AFy1cmAJpLxy6spPure1En0pzzEoS5dZ23mGnOJhDnUoUy1jeIivu68D0LXEouvtPlcXMZvhwxQ5N"
    "+GWw7GQGjWJPkqleQhBrlg0cOkl26B1hffSzIJNrArsCEKcWq3GbYl/ABq4+3XO4mpyNuAZb1xpT13EzeOgdB52vw3Hn"
    "glm4c3AHDIy+Ix8P74QRFKZHxpPpjq5J1ChOQq9GLmOk4AwOv4Shf7UAvTLvFHXd4kmMDC4xmo0lkPRVngSnsWj0MhtL"
    "/Wrg7HAKzi6zBK2tJ6nKIwM6202Urne9AC7BVrT1kAjr+fke3sh1Jv5fhOHMiwNk+cdb4PHLi0mWSyOG/F3Q71ePn71G"
    "6KbYMtDJ3QOr8w0gTXstLA28Sox6OyB3WzWpyAwk0vXqRO2IFdFQPIMPV1rB30RBGmEyAtkf09n0Yz3ENjKUhGuoYuHv"
    "w6D6eAy0lAKq3HvTqHN9KX1r+gVzpy+mXceOEkf+E1BcFwie8IjSu3FU7WkCRF6aT+0T+XEauQXn2yOAfE7jtPDNxNya"
    "KbzO7woQGuyLrWa/0K+vGUwH54Hg/UQM33ce3X54QlHNZmSGr4BNhzJs8RQFYtJOSqYtJ0bbvGDp4WF6TriYSQrjwkxV"
    "aXD5loqPZ03Bg3vCicObDiqg/RI22zXRVCVNunliOZw1v0Ye1kynCdcsUGJzOlHmi4Rxu29EdIkN5jg8gyCdCtyX0ozT"
    "3wRC5TJ/8um6OP7IiMXfJ6Zz17WOMlurRaC7OptoZj4jWZZioHHUHLSUeVRxTQrtfvwMRWps0L49hjjfi4Q8N0Uw21NI"
    "c4uy0II3nye4MxnKehRwUcZr6nJXiGwZKcFchRJ6+igfV8yLD8JHy4lhQjPqn5PizlMpQ1byO0zfKMyb+rIE/JXaIUTc"
    "GQ949JJiLXHodnHC4tAK/J6fhxFhYjBjdSErclAalY4EASvND3x+FjjBS8P/vgqCdKYovtO7z+jWNkFK6hSIZj3QM0KD"
    "xAzsR8lXrXDpnhQ2EheimpBB4mXnkrs3f6KzRgUGpr+hSbGXyaS8BL0oHIh6aQU4ltpKZz4dpVxbAVgid5VK2M2CcbOZ"
    "+EL8OJ278BY1sV2BDcKq8NDGCe1jBLEaU9iT0rk4sDGX6s9cjPOq6qlMUCCr0WCPse5eNPDYVQhb11U1di4J7vjfJFuM"
    "rOHzMmtMfNzNBKuKErFHSjiYswanVlMMD0fwHQ3GCacCWO4+Sj1aPHD7xjnQkqKGUVEy4OCXTxf+/Eam9QXhzi4XiO+Z"
    "IGa7d+DTeTrccCsxEDgny01+1ALDGy2orXwXNUlqo5vJW+SqL0BOcSg5s+YeeD20woNtXvDL5RLKKirgM8e3VMiTksMa"
    "b4mwx0FIWmsFM/gOkbf9DWTC5T5ItfBjqos1WO57g/7pD0jozh90Rbi2eaxaJPikapOr573BOacKnJc0kIJXKTBl4VVK"
    "jwlV+TQL4sqjkdAo8JCoPOHDY14qRHlNJBzqUWUtPwTggJzwPz/7g1pty4F7p4eG2X6iqQabIY8txBNmE2D74hutHxPE"
    "I+XHQHLXIhgbUOJ6W6+n1ee+s2ZuLDqK5tOKIlNsrn1NT1k8x+b4h2DpXIor1y3k2amkonnKLDyrkYyLU2KhfJ4EPfSt"
    "nZO9TAk4e5OIz/EQ8BCIx3m64tgVqgsai9V54kLFKGwxBUxefqOYswf2aTqCknsaeizqIJzONJg2oUDmmodgyRwvMLqu"
    "DjHD/7hmswTYq8BTjfSC/r1vYHrCc8JzsyJttgvgld4NMrdPE8608czqrJdjbtxRPHIyDJ9iEdZdj0a9fYOwXdwCWvhU"
    "MW6wgZ6OGGJaO7XQxjqGkZGxgQk/WdZCrIAoffaGPpdTVK4jkbB+F+nm0pEqcctcOnWLMEYOzifKojLwqEOeaGyYJIoj"
    "HJyUS8fKqEdkcqYxqC+xZ/bGFsCY51Y4FK/HxUuraPztMDx/iMGgWul//BgjLcpivBX1eaArFkj3l4fSd1oxqDA6wl54"
    "t55jSSdYg7QbRPWLAhq5+KL5JnHQkW1mHo3YEpP4E7Dl5TEU++yGye8vwZx2FjvTr6LvptXAe7uffDnew3wsv8v6yU5h"
    "bK5UsfPCboDsk/t0NsyjR4tfg7DHIMf9sSQ3bbKbPSBcBE4vunDCRZmIdDSjtuF6sIDzSFYmkp//naZ83DNobNOOsV38"
    "+KXlGRRYnqUi7duh8co2VnffZjDvHcGS3W2UiO8HB30tGix1kw33fUr7VZKh1TmV3HYyYZZmasBIigLsKN5A1ATrQfrT"
    "QTZnczyJSdXAtnJFUmd+H6ILNDBJMRFz9MJAy3UmfZJRy1Q2mrJJYtmMV9UG6O1wxY5/Ja0XKGQ6M1vRlFeEh0Y/QsCI"
    "BQzd06gSCLoI7gsisepsFs1LnwNSAlsg0kEA8i6r88wfBqHVsq/EGsqodrI698OCXXDgmSSYjMf/c31pVv/vQbLE/TS0"
    "J3rBH9MICIvciT7Vt+HrzWK8NV8UReOfEsPDirSz7ijOWL0GFxrU42EjEVjjlgVK51vZyJ8tdHpgFaY3bAOBKAmuiNwQ"
    "JqlEY/uEAc4NksbNrVvJ3cw2KFcMh0xpYdjivBR/OiZg0IQdSmrVw6mhULai4RU9qMuhhrOcIXBaHqbOKgUnc1Vic3Ij"
    "rax6Qf67vIlEmhVTO59w2rDLE5eKagMai6Bb6wFU69Uhq9TyQUDQmo0qmI0H77eRBUM/QKy3AuWL7xEz/jVE48YZWFpw"
    "GAqMgVpe7MEfIQ5g3L4Wz2wMQK0/SXDEYBvuOF0CPWPXyWGfy6R9dQZ5Vt6Jtze/xM8VHuTjVhmYMLrGKDitwRP85zlR"
    "fHmsk0gg9jSFQ/GhfuwqVwCx+lrCkHCQKjyKcYXtjOdXMW7JYR2I/NPKHBISg9DDxUzBEnFuSvt/8Nq1iD07P5zcUGik"
    "nk/TgfwqQdmtrahbXgnlLaLca3WjRPPlEHNrmTasujIPg92MSJXnHCbCTxXCdjagSCsfZq9eD3fG9PGj/RF0vMnPzVRT"
    "Yn4tnI6pmb24r8wMzv5cAII/UumgfBw+n91Ulf9zLYob7MNFXl3s9+QoPJUYSvyuzAatL66Yp16EAr0NEFe6F/m+aKO+"
    "mhux2qsI4+bHKefDOyLl0EpzLgZjXGIZZC2bw42Wfww1i2SIQOHbf9uvjDzz/Eodmj6Sp07VbPaN/3D3uC9aOq8CHff3"
    "WJo3Cxac7UD3amGe86Z3+J7+gvjPK2jUmpuMZn4p+GvugV6lW7gwyBME0jlk96dCyv6p5wx2XIaSNm98yW0lPktVqg6L"
    "DmHQ5lVY/9iKOEjlQobeUXj3YiYMlzqhYfwQTPp7kLMdR3GfnTk9udcXFl2YMD8t6gO9VnHgIdtK/JLcMeu2GHk0acpI"
    "T36A1XodOCQpRrVPyOOPpOtEkk+J97g0HlwtvDh6c97jg5d36LdXs+H07fv4QM/Z3N79BIqulcQDYn0c7yfmREfwMx2/"
    "for88lsNT1rjaQZTDo907kL3kT4aaTsXMwUe4ZbzfDRieiV9s8cGznGqEYTiafZkEBSNm6GqriWuW1SB/5Vrcf3dAGv3"
    "5aJG0yo0MbXGwA8naaqdM3SwqVST7MSDdRVoIlnCOcAYMue+3QNmLcs8r21mu/6Lws4rF2hF2ADVjmLpvcRAHG8XhcX9"
    "MvSgzira79uH7+hvIuc2QYw6XTE1+DD4FRdilHZJVXFfDDVKy0N/i2XkwYfH0Hk8hjGW+UDdBl6RyuO9zLZdLznXBx5T"
    "e4EyCMwbId9dhVFlfj+77xqD43dmY7qQBs6Zn4iXflmDj0AKdeiTgE1xephPgtgaocWozzGFLK8jNHqWOa6d+wB1NeJI"
    "xfpFuMMyvEq89hetszoAsqumwe/xV0S5UhmT2I8kPawP5omtxYJDxuSUYhfKTy0B9bv36Yx1K4AmPcU6+SHoLy+jC4un"
    "gcLeWUSm9Rid1tgDhmMPcPJTKpFT3QZdZ75WRQl8YSuVZOn8uRl4UE+JCbQQAN7hWKbe/xRl2J90YjKe3vtzCXadEuSN"
    "q2kwR9qv0rfrKqHTzoeZJkuh44Mwr8zhHaE+CWTqn5tQNuMBllar0PSVJ5jh3j/0wZ3zwPO/QeOW8nNXjUZB97b9YGoo"
    "BQZa0XjtzlP6KFMWvA4YQOvqq7DbZZQKLPRAi4/uUGzpiBsTN8HX02nwKnaEpE0vp91W2oz3hxmgM6jJeVkszr1w4TAG"
    "rDuKnfIhWPZRATP2T+PVGavhdUYLv9+/xHwbeUS24UX8us0PBoqG4OaKtXQyogne3LMjtfF/Yd4/PxU2bMRdqamcOV+j"
    "oIvzk2MkN4O9eiIb+CoW4ZvQBI7NrSskdyifNr/Oqfrgbw2vL/QTZRFHHHWOw3T+lWh2+bKZRcNcqvfLBX1UFTH3dA2+"
    "//SI3Hg7ly3jZmFs4FuOWN912LuTwd2ueWB64QoNTl5Jkuc3MnN8S+A/jjrp0knCwdarWLO4FnvU+lBlnMOIrA/EhKNX"
    "2NnGJjhnjRV6zP9OjVRMIPDpLnARo0TA9zAK1mlAtLsxJFyMJc+iZuGDoEVw479ecibEhtf+UwMiv31F/ec6oF2nTJc3"
    "pgKKNLFaE944+FKBVl09AZoCPZw47bds1AYCAVvXkSKzmruSfYXwU6IBxviVgdmWRBvTEQ7uPQdXRE3BL+882otLk1Ve"
    "BJUeqtPQzkCyWbWV0Vo5RjU/ZcP/3rugYQ=="
)), "<f4").reshape((4, 16, 32)).copy(), tf.float32)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = bert()
    return layer(None, inputs_embeds=inputs_embeds, training=False)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32"))
try:
    result = run("mixed_float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
