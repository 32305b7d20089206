from cacheworth.cli import main

main()
