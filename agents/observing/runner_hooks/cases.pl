# Opens a test program of GoogleTest, Catch2 or doctest: it runs once more, and writes JUnit XML of its cases.
use strict;

our $TREE;  # trace.pl, which loads this file, sets it.
my $MAX_CASES = 2000;

# The option by which each is known; how it lists its cases, reports them, and runs one alone.
my %frameworks = (
    'gtest_list_tests' => {
        list => ['--gtest_list_tests'],
        names => sub { my $suite; map { /^(\S+\.)/ ? do { $suite = $1; () } : /^  (\S+)/ ? "$suite$1" : () } @_ },
        report => sub { "--gtest_output=xml:$_[0]" },
        only => sub { "--gtest_filter=$_[0]" },
    },
    '[doctest] listing all test case names' => {
        list => ['--list-test-cases'],
        names => sub { grep { !/^(\[doctest\]|={20})/ } @_ },
        report => sub { ('--reporters=junit', "--out=$_[0]") },
        only => sub { '--test-case=' . $_[0] =~ s/[,\\]/\\$&/gr },
    },
    'list-test-names-only' => {
        list => ['--list-test-names-only'],
        names => sub { @_ },
        report => sub { ('--reporter', 'junit', '--out', $_[0]) },
        only => sub { $_[0] =~ s/[][,\\*~"]/\\$&/gr },
    },
    'list-listeners' => {
        list => ['--list-tests', '--verbosity', 'quiet'],
        names => sub { @_ },
        report => sub { ('--reporter', 'junit', '--out', $_[0]) },
        only => sub { $_[0] =~ s/[][,\\*~"]/\\$&/gr },
    },
);

sub contents { open my $file, '<', $_[0] or return ''; local $/; <$file> // '' }

# In the folder, with the variables and as the user that the suite gave it.
sub lines_of {
    my ($start, @arguments) = @_;
    my $child = open my $said, '-|';
    if (!$child) {
        POSIX::setgid($start->{user});
        POSIX::setuid($start->{user});
        chdir $start->{folder};
        %ENV = map { split /=/, $_, 2 } grep /=/, split /\0/, $start->{variables};
        open STDERR, '>', '/dev/null';
        alarm $start->{seconds};
        exec "$TREE/$start->{path}", @arguments or POSIX::_exit(127);
    }
    chomp(my @lines = <$said>);
    close $said;
    return grep /\S/, @lines;
}

sub open_cases {
    my ($number, $start) = @_;
    my $binary = contents("$TREE/$start->{path}");
    my ($sign) = grep { index($binary, $_) >= 0 } sort keys %frameworks;
    return unless $sign && $binary =~ /^\x7fELF/;
    my ($framework, $folder) = ($frameworks{$sign}, "$ENV{WITNESS_OUT}/cases-$number");
    mkdir $folder and chmod 0777, $folder;
    my $reports = sub {
        my ($file, @only) = @_;
        lines_of($start, @only, $framework->{report}->($file));
        contents($file) =~ m{</testsuites>} or unlink($file), return 0;
        return 1;
    };
    return if !$start->{died} && $reports->("$folder/all.junit");
    # It died on the way, so each case gets a process of its own. One that hangs must leave the rest time.
    $start->{seconds} = 1 + int $ENV{WITNESS_SILENCE} / 5;
    my @names = $framework->{names}->(lines_of($start, @{ $framework->{list} }));
    for my $at (0 .. $#names) {
        my $may_run = $at < $MAX_CASES && !-e "$ENV{WITNESS_OUT}/over";
        next if $may_run && $reports->("$folder/$at.junit", $framework->{only}->($names[$at]));
        open my $file, '>', "$folder/$at.junit";
        my $name = $names[$at] =~ s/[<>&"]/'&#' . ord($&) . ';'/ger;
        print $file qq(<testsuite><testcase name="$name"><error message="It did not reach its end."/></testcase></testsuite>);
    }
}

1;
