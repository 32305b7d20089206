from cacheworth.cli import run

run()
