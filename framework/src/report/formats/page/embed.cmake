# Makes one C++ string of page.html, page.css and SCRIPTS, and writes it to OUTPUT.
cmake_minimum_required(VERSION 3.25)

# A browser hashes the text after it has dropped carriage returns.
function(read_text result name)
  file(READ "${CMAKE_CURRENT_LIST_DIR}/${name}" text)
  string(REPLACE "\r" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The SHA-256 of `text` in base 64, as a Content-Security-Policy names it.
function(policy_hash result text)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 twelve_bits)
    foreach(half IN ITEMS ">> 6" "& 63")
      math(EXPR value "0x${twelve_bits} ${half}")
      string(SUBSTRING ${digits} ${value} 1 digit)
      string(APPEND encoded ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${result} "sha256-${encoded}=" PARENT_SCOPE)
endfunction()

read_text(style page.css)
set(script "'use strict';\n")
foreach(name IN LISTS SCRIPTS)
  read_text(part ${name})
  string(APPEND script "\n${part}")
endforeach()
policy_hash(style_hash "${style}")
policy_hash(script_hash "${script}")
read_text(page page.html)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE "${OUTPUT}" "#include <string_view>
#pragma GCC diagnostic ignored \"-Woverlength-strings\"
namespace dtest::page {
std::string_view skeleton() { return R\"skeleton(${page})skeleton\"; }
}
")
