cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(lanewise 0.1 REQUIRED)

add_executable(shared dense.c)
target_link_libraries(shared PRIVATE lanewise::lanewise)

if(NOT MSVC)
  add_executable(static dense.c)
  target_link_libraries(static PRIVATE lanewise::static)
endif()
