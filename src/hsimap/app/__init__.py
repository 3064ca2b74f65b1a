"""The labelling app: label, improve, measure and finish a map on one local page. It needs the extra ``app``.

============================================  ==========================================================
``storage``                                   The labels, the sample and the settings on disk
``scene``                                     Pictures and spectra of the image
`live_map`, `fitted_map`, `overview`          The map that is fitted again after each edit
`whole_map`, `jobs`, `settings`               The map of the whole scene, and what can be chosen of it
`improving`, `advice`, `measuring`            The steps Improve and Measure
`finishing`, `downloads`                      The step Finish
`session`                                     One run of the app, which joins all of those. Start here.
`server`, `routes`, `actions`, `state`        A session over HTTP
`request_values`, `refusals`                  What a request holds, and how messages reach the page
``static``                                    The page
============================================  ==========================================================
"""

from importlib.util import find_spec

from hsimap.core.errors import MissingExtraError

if not all(map(find_spec, ("filelock", "starlette", "uvicorn"))):
    raise MissingExtraError(
        'The app needs Starlette, uvicorn and filelock. Install them with: pip install "hsimap[app]"'
    )
