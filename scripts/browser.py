"""Install Debian's Chromium if it is absent. The report's tests need it."""

import shutil

from scripts.environments import apt_install

if __name__ == "__main__" and not shutil.which("chromium"):
    apt_install("chromium")
