# A tracer that mixes in an ocean basin.
#
#     hotloop optimize --build make --run "./ocean 120"

FC = gfortran
FFLAGS = -O3 -march=native
LEVELS = 40

OBJECTS = obj/basin.o obj/mixing.o obj/ocean.o
vpath %.f90 src physics

ocean: $(OBJECTS)
	$(FC) $(FFLAGS) $(OBJECTS) -o $@

obj/%.o: %.f90 | obj
	$(FC) $(FFLAGS) -Iobj -Jobj -c $< -o $@

obj/levels.inc: Makefile | obj
	echo "integer, parameter :: nz = $(LEVELS)" > $@

obj/basin.o: obj/levels.inc
obj/mixing.o: obj/basin.o
obj/ocean.o: obj/basin.o obj/mixing.o

obj:
	mkdir $@

clean:
	rm -rf obj ocean

.PHONY: clean
