"""The .deb, made from the build that is under test. It takes some seconds, and says nothing more
of a build with sanitizers."""

import gzip
import re
import subprocess
from pathlib import Path

from facilities import require_tool
from harness import DIRWATCH, REPOSITORY, Case
from manual import PAGES

SETTINGS = Path(DIRWATCH).with_name("CPackConfig.cmake")
#: Only the project's owner can name a licence and a maintainer.
OWNERS_TO_MEND = {"no-copyright-file", "malformed-contact"}


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


class Package(Case):
    def test_the_package_is_whole_and_passes_lintian(self):
        for tool in "cpack", "dpkg-shlibdeps", "file", "lintian":
            require_tool(tool)
        if not SETTINGS.exists():
            self.skipTest("the binary is not in a build directory")
        output_of("cpack", "--config", SETTINGS, "-G", "DEB", "-B", self.dir)
        (package,) = self.dir.glob("*.deb")

        output_of("dpkg-deb", "--extract", package, "root")
        usr = Path("root/usr")
        self.assertEqual(output_of(usr / "bin/dirwatch", "-V"), output_of(DIRWATCH, "-V"))
        for page in PAGES.iterdir():
            packed = usr / f"share/man/man{page.suffix[1:]}/{page.name}.gz"
            self.assertEqual(gzip.decompress(packed.read_bytes()), page.read_bytes())
        self.assertEqual(gzip.decompress((usr / "share/doc/dirwatch/changelog.gz").read_bytes()),
                         (REPOSITORY / "packaging/CHANGELOG.md").read_bytes())
        for unit in "system/dirwatch@.service", "user/dirwatch@.service":
            self.assertEqual((usr / "lib/systemd" / unit).read_text(),
                             (REPOSITORY / "packaging" / unit).read_text())
        self.assertNotIn("xxhash", output_of("dpkg-deb", "--field", package, "Depends"))

        verdict = output_of("lintian", "--fail-on", "none", package)
        errors = set(re.findall(r"^E: \S+ (\S+)", verdict, re.MULTILINE))
        self.assertEqual(errors, OWNERS_TO_MEND, verdict)
