"""Start the installed `hsimap app`, and fetch its page with all that the page links to."""

import re
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

command = [sys.executable, "-m", "hsimap", "app", "indian-pines", "--out", "app", "--no-browser", "--quiet"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
    try:
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        page = browser.open(re.search(r"http://\S+", app.stdout.readline())[0], timeout=120)
        files = re.findall(r'(?:src|href)="([^"]*static/[^"]+)"', page.read().decode())
        assert files
        assert all(browser.open(urljoin(page.url, file), timeout=120).read() for file in files)
        print(f"The app served its page and {len(files)} files.")
    finally:
        app.terminate()
