// Particles in linked lists, one for each cell, which add their charge to a grid.
#include <cstdio>
#include <random>
#include <vector>

struct Particle {
    double position, speed[3], charge, spare[2];
    Particle* next;
};

[[gnu::noinline]] void deposit(const std::vector<Particle*>& heads, std::vector<double>& grid) {
    const double scale = grid.size();
    for (std::size_t cell = 0; cell < heads.size(); cell++)
        for (Particle* one = heads[cell]; one; one = one->next)
            grid[static_cast<int>(one->position * scale)] += one->charge;
}

int main() {
    std::mt19937 random(1);
    std::vector<Particle*> heads(5000);
    std::vector<double> grid(8000);
    for (int count = 0; count < 40000; count++) {
        Particle*& head = heads[random() % heads.size()];
        head = new Particle{random() % 9973 / 9973.0, {}, 1, {}, head};
    }
    for (int step = 0; step < 300; step++) deposit(heads, grid);
    std::printf("%g\n", grid[0]);
}
