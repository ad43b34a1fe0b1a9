# The witness inside Minitest and RSpec. It is loaded into every Ruby process, before either of them.
module HeragentWitness
  OUT = ENV["WITNESS_OUT"]

  class << self
    def record(kind, id = "", message = "")
      text = message.to_s.scrub[0, 1000].tr("\t\n", " \x1f")
      @ledger.syswrite("#{kind}\t#{id.tr("\t\n", "  ")}\t#{text}\n")
    end

    # A runner that a test starts inherits the claim, and stays silent.
    def claiming
      return yield(false) if ENV["WITNESS_CLAIMED"]
      ENV["WITNESS_CLAIMED"] = "1"
      @ledger = File.open("#{OUT}/ledger", "a")
      record("begin")
      yield(true).tap { record("end") }
    end

    def done
      @done ||= (File.exist?("#{OUT}/done") ? File.readlines("#{OUT}/done") : []).map { |id| [id.chomp, true] }.to_h
    end
  end

  module MinitestRun
    def __run(reporter, options)
      HeragentWitness.claiming do |is_ours|
        if is_ours && !options[:filter] && !options[:exclude]
          # All are asked first, since a class inherits what its parent is told.
          Minitest::Runnable.runnables.map { |suite| [suite, suite.runnable_methods] }.each do |suite, names|
            left = names.reject { |name| HeragentWitness.done["#{suite}##{name}"] }
            left.each { |name| HeragentWitness.record("found", "#{suite}##{name}") }
            suite.define_singleton_method(:runnable_methods) { left }
          end
          reporter << Class.new(Minitest::AbstractReporter) { include MinitestResults }.new
        end
        super(reporter, options)
      end
    end
  end

  module MinitestResults
    def prerecord(suite, name)
      HeragentWitness.record("start", "#{suite}##{name}")
    end

    def record(result)
      kind = result.skipped? ? "skipped" : result.error? ? "errored" : result.passed? ? "passed" : "failed"
      owner = result.respond_to?(:klass) ? result.klass : result.class
      HeragentWitness.record(kind, "#{owner}##{result.name}", result.failure && result.failure.message)
    end
  end

  module RspecRun
    def run_specs(groups)
      HeragentWitness.claiming do |is_ours|
        if is_ours
          groups.flat_map(&:descendants).each do |group|
            group.filtered_examples.reject! { |example| HeragentWitness.done[example.id] }
            group.filtered_examples.each { |example| HeragentWitness.record("found", example.id) }
          end
          configuration.reporter.register_listener(RspecResults.new, *RspecResults.instance_methods(false))
        end
        super(groups)
      end
    end
  end

  class RspecResults
    { started: "start", passed: "passed", failed: "failed", pending: "skipped" }.each do |event, kind|
      define_method("example_#{event}") do |told|
        error = told.example.execution_result.exception
        HeragentWitness.record(kind, told.example.id, error && error.message)
      end
    end
  end

  if OUT && !ENV["WITNESS_CLAIMED"]
    waiting = TracePoint.new(:end) do |point|
      case point.path.end_with?("/minitest.rb", "/rspec/core/runner.rb") && point.self.name
      when "Minitest" then point.self.singleton_class.prepend(MinitestRun)
      when "RSpec::Core::Runner" then point.self.prepend(RspecRun)
      end
    end
    waiting.enable
  end
end
