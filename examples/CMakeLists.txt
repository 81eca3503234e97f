cmake_minimum_required(VERSION 3.13)
project(run C)

find_package(Karat 0.2 REQUIRED)

add_executable(run run.c)
target_link_libraries(run PRIVATE Karat::karat)
