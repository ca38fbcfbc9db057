# Builds the examples against an installed kemtls:
#     cmake -S bindings/c/examples -B build-examples && cmake --build build-examples
cmake_minimum_required(VERSION 3.16)
project(kemtls_examples LANGUAGES C)
find_package(kemtls 0.1 REQUIRED)

add_executable(client client.c)
target_link_libraries(client kemtls::kemtls)

add_executable(epoll_server epoll_server.c)
target_link_libraries(epoll_server kemtls::static)
