#!/usr/bin/perl
# Runs a command, and lists the programs of the tree that it starts, with how each ended.
#
# A line holds, apart by tabs: a number, that of the listed program above it, the status, whether its output
# went to another command, its path and its arguments. Where tracing is not allowed, the command runs untraced.
# It is in Perl because a C project's image may have no other language that can make system calls.
use strict;
use Cwd 'abs_path';
use POSIX ();

my %calls = (x86_64 => [101, 61], aarch64 => [117, 260]);
my ($ptrace, $wait4) = @{ $calls{ (POSIX::uname())[4] } || [] };
my ($SEIZE, $CONT, $LISTEN, $MESSAGE, $ALL_CHILDREN) = (0x4206, 7, 0x4208, 0x4201, 0x40000000);
my ($FORKS_AND_EXECS, $EXEC, $STOP) = (0x16, 4, 128);
exec @ARGV unless $ptrace;

pipe my $gate, my $opener;
my $top = fork;
if (!$top) {
    close $opener;
    <$gate>;
    exec @ARGV;
}
syscall $ptrace, $SEIZE, $top, 0, $FORKS_AND_EXECS;
close $opener;
open my $list, '>>', "$ENV{WITNESS_OUT}/programs";
my $shown = readlink '/proc/self/fd/1';
our $TREE = $ENV{WITNESS_TREE} // '/app';
my $owner = (stat $TREE)[4] || 1000;
my (%running, %above, %plain, $count);
require "$ENV{HOOKS}cases.pl";    ## no critic (RequireBarewordIncludes)

# Only a process's own user may look at its folder.
sub about {
    my ($pid, $name) = @_;
    my $read = sub { $name eq 'environ' ? contents("/proc/$pid/$name") || undef : readlink "/proc/$pid/$name" };
    return $read->() // do { local $) = "$owner $owner"; local $> = $owner; $read->() };
}

sub started {
    my ($pid) = @_;
    open my $file, '<', "/proc/$pid/cmdline" or return;
    my ($path, @arguments) = split /\0/, do { local $/; <$file> };
    my $folder = about($pid, 'cwd') // return;
    if ($path =~ m{(^|/)((ba|da)?sh|python[\d.]*|perl|ruby|node|php|lua[\d.]*|tclsh)$}) {
        return if grep { /^-\w*[cem]$/ && $path !~ /sh$/ || /^-\w*c$/ } @arguments[0 .. 1];
        shift @arguments while @arguments && $arguments[0] =~ /^-/;
        $path = shift @arguments // return;
        $path = "$folder/$path" unless $path =~ m{^/};
    } else {
        $path = about($pid, 'exe') // return;
    }
    $path = -f $path && abs_path($path);
    return unless $path && $path =~ s{^\Q$TREE\E/}{};
    my $output = about($pid, 'fd/1') // '';
    my $is_piped = $output =~ /^pipe/ && $output ne $shown ? 1 : 0;
    s/[\t\n]/ /g for $path, @arguments;
    push @{ $running{$pid} }, [++$count, $above{$pid} // 0, $is_piped, $path, "@arguments"];
    $above{$pid} = $count;
    $plain{$path} //= [$count, { path => $path, folder => $folder, variables => about($pid, 'environ'), user => (stat "/proc/$pid")[4] }]
        unless @arguments;
}

while (1) {
    my $packed = pack 'i', 0;
    my $pid = syscall $wait4, -1, $packed, $ALL_CHILDREN, 0;
    next if $pid < 0 && $!{EINTR};
    exit 1 if $pid < 0;
    my $status = unpack 'i', $packed;
    my ($signal, $event) = (($status >> 8) & 0xff, $status >> 16);
    if (($status & 0xff) != 0x7f) {
        my $code = $status & 0x7f ? 128 + ($status & 0x7f) : $signal;
        $plain{ $_->[3] }[1]{died} ||= $status & 0x7f for grep { $plain{ $_->[3] } } @{ $running{$pid} || [] };
        syswrite $list, join("\t", @$_[0, 1], $code, @$_[2 .. 4]) . "\n" for @{ delete $running{$pid} || [] };
        delete $above{$pid};
        next if $pid != $top;
        open_cases(@$_) for values %plain;
        exit $code;
    } elsif ($event == $STOP) {
        syscall $ptrace, $signal == POSIX::SIGTRAP() ? $CONT : $LISTEN, $pid, 0, 0;
    } else {
        if ($event == $EXEC) {
            open my $stat, '<', "/proc/$pid/stat";
            $above{$pid} //= $above{$1} if <$stat> =~ /.*\) \S+ (\d+)/s;
            started($pid);
        } elsif ($event) {
            my $child = pack 'q', 0;
            syscall $ptrace, $MESSAGE, $pid, 0, $child;
            $above{ unpack 'q', $child } //= $above{$pid};
        }
        syscall $ptrace, $CONT, $pid, 0, $event ? 0 : $signal;
    }
}
