# Answers after ?ms= milliseconds.
run(lambda do |env|
  sleep env["QUERY_STRING"][/ms=(\d+)/, 1].to_i / 1000.0
  [200, {}, ["ok\n"]]
end)
