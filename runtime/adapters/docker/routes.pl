#!/usr/bin/perl
# Sets a container's routes through netlink. It is Perl because a base image has no `ip` and no other language.
#
# Usage: routes.pl nowhere
#   Gives a container without a network an address and a default route that lead nowhere. Programs learn their
#   own address by pointing a UDP socket at some outside host, which sends nothing, and that then works.
#   Connections, pings and name look-ups are still refused at once.
#
# Usage: routes.pl fence [HOST:PORT...] -- COMMAND...
#   Closes link-local addresses, where clouds serve credentials, and then becomes the command. The container's
#   resolvers and the given servers stay open, each on its one port.
use strict;
use warnings;
use Socket qw(AF_INET AF_INET6 SOCK_RAW inet_aton inet_pton);

my ($NEW_LINK, $NEW_ADDRESS, $NEW_ROUTE, $NEW_RULE) = (16, 20, 24, 32);
my ($CREATE_AND_ANSWER, $MAIN_TABLE, $LOOK_UP, $UNREACHABLE, $PROHIBIT) = (0x605, 254, 1, 7, 8);
my ($DESTINATION, $PRIORITY, $PROTOCOL, $PORTS) = (1, 6, 22, 24);
my ($NETLINK, $TCP, $UDP) = (16, 6, 17);

sub field { my ($kind, $value) = @_; return pack 'S S a* x!4', 4 + length $value, $kind, $value }

# Sends one request to the kernel, and returns whether it was granted.
sub ask {
    my ($kind, $body) = @_;
    socket my $kernel, $NETLINK, SOCK_RAW, 0 or return 0;
    send $kernel, pack('L S S L L', 16 + length $body, $kind, $CREATE_AND_ANSWER, 1, 0) . $body, 0 or return 0;
    recv $kernel, my $answer, 4096, 0;
    return unpack('x16 l', $answer) == 0;
}

# Adds a routing rule for the destinations that share the first bits of a packed address.
sub rule {
    my ($priority, $action, $address, $bits, @fields) = @_;
    my $family = length $address == 16 ? AF_INET6 : AF_INET;
    my $head = pack 'C8 L', $family, $bits, 0, 0, $action == $LOOK_UP ? $MAIN_TABLE : 0, 0, 0, $action, 0;
    push @fields, field($DESTINATION, $address) if $bits;
    return ask $NEW_RULE, join '', $head, field($PRIORITY, pack 'L', $priority), @fields;
}

sub lines_of {
    my ($path) = @_;
    open my $file, '<', $path or return;
    my @lines = <$file>;
    close $file;
    return @lines;
}

sub nowhere {
    my ($address, $index) = (inet_aton('192.0.2.1'), 77);
    my @routes = lines_of('/proc/net/route');
    return if @routes != 1;    # Anything but the heading alone means that there may be a network already.

    # A kernel that cannot tell protocols apart gets no route, since a connection would wait for its time limit.
    rule(100, $LOOK_UP, '', 0, field($PROTOCOL, pack 'C', $UDP)) && rule(101, $UNREACHABLE, '', 0) or return;
    if (open my $resolver, '>', '/etc/resolv.conf') {
        print {$resolver} "nameserver 127.0.0.1\n";
        close $resolver;
    }
    my $up = pack 'C x S l L L', 0, 0, $index, 1, 1;
    $index = 1 unless ask $NEW_LINK, $up . field(3, "eth0\0") . field(18, field(1, 'dummy'));
    ask $NEW_ADDRESS, pack('C4 L', AF_INET, 32, 0, 0, $index) . field(2, $address);
    my $default = pack 'C8 L', AF_INET, 0, 0, 0, $MAIN_TABLE, 4, 253, 1, 0;
    return ask $NEW_ROUTE, $default . field(4, pack 'L', $index) . field(7, $address);
}

sub fence {
    my @servers = @_;
    push @servers, map { /^nameserver\s+(169[.]254[.][\d.]+)/ ? "$1:53" : () } lines_of('/etc/resolv.conf');
    for my $server (@servers) {
        my ($host, $port) = split /:/, $server;
        my $address = inet_aton($host) or next;
        rule(100, $LOOK_UP, $address, 32, field($PORTS, pack 'S S', $port, $port));
    }
    rule(101, $PROHIBIT, inet_aton('169.254.0.0'), 16);

    # IPv6 finds its gateway with ICMP to link-local addresses. The second address is Amazon's metadata service.
    rule(101, $PROHIBIT, inet_pton(AF_INET6, 'fe80::'), 10, field($PROTOCOL, pack 'C', $_)) for $TCP, $UDP;
    return rule(101, $PROHIBIT, inet_pton(AF_INET6, 'fd00:ec2::254'), 128);
}

my ($mode, @words) = @ARGV;
if ($mode eq 'nowhere') {
    nowhere();
    exit;
}
my @servers;
while (defined(my $word = shift @words)) {
    last if $word eq '--';
    push @servers, $word;
}
fence(@servers);
exec { $words[0] } @words or die "Cannot run $words[0]: $!\n";
