"""Read data files and encode their columns as features.

`sources` opens a file and `decoding` converts it to text. `delimited/` or a module of `formats/` parses it into a
`Table`. `tables/` assigns each column a role and a type, which gives a `Dataset`. `encoding` converts that to a matrix.
"""
