"""What C++ adds to the reading of C.

`lowering` reduces a function to the constructs of C, so that the rest of the front end sees
pointers, members and subscripts. `views` goes the other way, to public words for private data.
"""
