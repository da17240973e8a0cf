"""The mnemonics of a program: disassembled, read from a listing, or traced in an emulator."""
