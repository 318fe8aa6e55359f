C     The same cache-hostile nest stands in each file of this folder.
      SUBROUTINE RELAX(N, U, SOURCE)
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      DIMENSION U(N, N), SOURCE(N, N)
      DO 10 J = 2, N - 1
         DO 10 I = 2, N - 1
            U(J, I) = 0.9D0 * U(J, I)
     &         + 0.05D0 * (SOURCE(J - 1, I) + SOURCE(J + 1, I))
   10 CONTINUE
      END

      PROGRAM MAIN
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      ALLOCATABLE U(:, :), SOURCE(:, :)
      CHARACTER*20 WORD
      N = 1500
      CALL GETARG(1, WORD)
      IF (WORD .NE. ' ') READ (WORD, *) N
      ALLOCATE (U(N, N), SOURCE(N, N))
      DO 20 I = 1, N
         DO 20 J = 1, N
            U(J, I) = 0
            SOURCE(J, I) = MOD(I - 1 + 3 * (J - 1), 17)
   20 CONTINUE
      DO 30 ISTEP = 1, 100
         CALL RELAX(N, U, SOURCE)
   30 CONTINUE
      PRINT '(F0.6)', U(N / 2 + 1, N / 2 + 1)
      END
