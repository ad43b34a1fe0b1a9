# Appends to $TRACE_FILE each line that runs in a file of $TRACED_TREE, and each method that it calls.
trace = File.open(ENV.fetch("TRACE_FILE"), "a")
trace.sync = true
own = Hash.new do |known, path|
  whole = File.expand_path(path)
  known[path] = File.file?(whole) && whole.start_with?("#{ENV.fetch("TRACED_TREE")}/") && !whole.include?("/gems/")
end
noted = Hash.new(0)
TracePoint.new(:line, :c_call) do |point|
  next unless own[point.path]

  place = "#{point.path} #{point.lineno} #{point.method_id}"
  now = Time.now.to_f
  next if now - noted[place] < 0.2 # Requests are further apart, and a loop must not fill the disk.

  noted[place] = now
  File.write("#{trace.path}.#{Process.pid}", "") # The relay asks which processes have run the project's code.
  trace.write("#{place}\n")
end.enable
