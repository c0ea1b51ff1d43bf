add_library(gantry_ptx STATIC
  ir.cpp
  lexer.cpp
  parse_declaration.cpp
  parse_operand.cpp
  parser.cpp
  printer.cpp
  target.cpp
  types.cpp)
add_library(gantry::ptx ALIAS gantry_ptx)
