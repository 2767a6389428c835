import sys

from headsup.cli import main

sys.exit(main())
