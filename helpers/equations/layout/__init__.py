"""Where the networks and the points lie. Read in this order:

- ``shapes``: what is inside the region, and where its edges are
- ``basis``: the hidden layer that all patches share
- ``selection``: which of its products a network adds up
- ``patches``: the box cut into patches, and the functions that they make up
- ``regions``: the points of the interior, of faces, of joins and of edges
"""
