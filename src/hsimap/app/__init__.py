"""The labelling app: label, improve, measure and finish a map on one local page. It needs the extra ``app``.

============================================  ==========================================================
``storage``                                   The labels and the sample on disk, and every edit of them
``scene``                                     Pictures and spectra of the image
`live_map`, `fitted_map`, `overview`          The map that is fitted again after each edit
`improving`, `finishing`                      The steps Improve, Measure and Finish
`session`                                     One run of the app, which joins all of those. Start here.
`server`, `routes`, `actions`, `state`        A session over HTTP
``static``                                    The page
============================================  ==========================================================
"""

from importlib.util import find_spec

from hsimap.core.errors import MissingExtraError

if not all(map(find_spec, ("filelock", "starlette", "uvicorn"))):
    raise MissingExtraError(
        'The app needs Starlette, uvicorn and filelock. Install them with: pip install "hsimap[app]"'
    )
