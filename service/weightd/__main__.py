from weightd.cli import main

main(prog_name="weightd")
