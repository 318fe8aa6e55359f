# A wave on a membrane, in strips of rows over MPI ranks.
#
#     hotloop optimize --build make --run "mpirun -np 2 ./wave"

CC = mpicc
CFLAGS = -O3 -march=native

wave: wave.o strip.o
	$(CC) $(CFLAGS) $^ -o $@

wave.o strip.o: strip.h

clean:
	rm -f wave *.o

.PHONY: clean
