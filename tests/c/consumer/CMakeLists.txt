cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(gunjip 0.1 REQUIRED)
add_executable(shared main.cpp)
target_link_libraries(shared gunjip::gunjip)
add_executable(static main.cpp)
target_link_libraries(static gunjip::static)
