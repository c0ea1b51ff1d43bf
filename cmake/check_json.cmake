# cmake -DFILE=<path> -P check_json.cmake fails unless the file holds JSON.
file(READ ${FILE} text)
string(JSON members LENGTH "${text}")
